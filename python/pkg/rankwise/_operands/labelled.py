"""Reduces pandas and xarray data by handing its values to the other reductions."""

import dataclasses
from typing import Any

from rankwise._convert import columns, kinds, labels
from rankwise._convert.operators import Operator
from rankwise._operands import reductions
from rankwise._operands.call import Call


def reduce(call: Call, x: Any, kind: str, operator: Operator) -> Any:
    call.expect(operand=f"a {kind}", op=operator.name, root=call.root)
    call.serializer = None
    if kind == "pandas.Series":
        result = _series(call, x, operator)
    elif call.scatters:
        raise TypeError(f"reduce_scatter cannot split a {kind}; pass its values, or use allreduce")
    elif kind == "pandas.DataFrame":
        result = _frame(call, x, operator)
    else:
        result = _xarray(call, x, operator)
    call.finish()
    return result


def _shared(call: Call, x: Any, facts: dict[Any, str], **agreed: object) -> dict[Any, str]:
    """The facts that are the same on all ranks, which must not differ in `agreed` or in meaning."""
    step = dataclasses.replace(call, root=None, scan="", agreed=dict(call.agreed))
    step.expect(**agreed, scan=call.scan)
    shared, _ = reductions.merge(
        step, (facts, labels.meanings(x)), labels.join_reports, tuple, False
    )
    call.step()
    return dict(shared)


def _values(call: Call, values: Any, operator: Operator) -> Any:
    if labels.kind_of(values):
        return _series(call, values, operator)
    step = dataclasses.replace(call, agreed={})
    if kinds.is_array(values) and values.dtype not in kinds.NUMERIC:
        return reductions.fold_objects(step, values, operator)
    return reductions.reduce(step, values, operator.function or operator.name, None, None)


def _series(call: Call, x: Any, operator: Operator) -> Any:
    order = labels.category_order(x) if operator.compares else None
    shared = _shared(call, x, labels.series_facts(x), **{"the ordered categories": order})
    by_place, as_codes = "labels" in shared and not call.scatters, order is not None
    if by_place and "dtype" in shared:
        total = _values(call, x.to_numpy(), operator)
        return None if total is None else type(x)(total, x.index, name=x.name)
    by_label = labels.by_label(x, by_place, as_codes)
    totals = _values(call, {k: operator.fold(v) for k, v in by_label.items() if v}, operator)
    nulls = _values(call, {k: 0 for k, v in by_label.items() if not v}, Operator("max"))
    if totals is None:
        return None
    return labels.to_series(dict.fromkeys(nulls) | totals, x, by_place, as_codes)


def _frame(call: Call, x: Any, operator: Operator) -> Any:
    _shared(call, x, {}, **{"the columns": x.columns.tolist()})
    totals = [_series(call, x.iloc[:, i], operator) for i in range(x.shape[1])]
    if not call.receives:
        return None
    return columns.to_frame(totals, x) if totals else x.copy()


def _xarray(call: Call, x: Any, operator: Operator) -> Any:
    arrays, agreed, scalars = labels.take_apart(x)
    # A scalar coordinate that differs, such as an ensemble's member, is dropped as xarray does.
    differing = scalars.keys() - _shared(call, x, scalars, **agreed).keys()
    totals = {name: _values(call, array, operator) for name, array in arrays.items()}
    return labels.put_together(totals, x).drop_vars(differing) if call.receives else None
