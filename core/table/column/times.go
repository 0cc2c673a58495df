package column

import (
	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

func (b *Builder) convertDates(c *Converter, spans []scan.Span) int {
	out := unwritten[int32](b)
	if b.rules.Layout == nil {
		c.kernel.Dates(c.Text, b.unpadded(c, spans), out, c.missed)
	} else {
		fillBits(c.missed, len(spans))
	}
	return convertMissed(b, c, spans, out, func(text []byte) (int32, bool) {
		t, ok := b.time(c, text)
		days, whole := t.Days()
		return days, ok && whole && (b.rules.Declared || !t.Clock)
	})
}

func (b *Builder) convertTimestamps(c *Converter, spans []scan.Span) int {
	out, digits := unwritten[int64](b), b.kind.digits()
	// The kernel would count the zone of an NA string that looks like a time.
	byKernel := b.rules.Layout == nil && !c.na.convertible
	if byKernel {
		zoned, zoneless := c.kernel.Timestamps(c.Text, b.unpadded(c, spans), out, c.missed, digits)
		if zoned {
			b.facts |= sawZoned
		}
		if zoneless {
			b.facts, byKernel = b.facts|sawZoneless, b.rules.place == nil
		}
	}
	if !byKernel {
		fillBits(c.missed, len(spans))
	}
	return convertMissed(b, c, spans, out, func(text []byte) (int64, bool) {
		t, ok := b.time(c, text)
		if ok && b.rules.place != nil {
			t, ok = t.In(b.rules.place)
		}
		ticks, held := t.Ticks(digits)
		return ticks, ok && held
	})
}

// time parses a value that a kernel missed.
func (b *Builder) time(c *Converter, text []byte) (value.Time, bool) {
	switch {
	case !b.rules.Declared:
		t, ok := c.inferredTime(b.rules.Layout, text)
		if ok {
			b.facts |= timeFacts(t)
		}
		return t, ok
	case b.rules.Layout != nil:
		return b.rules.Layout.Time(text)
	}
	t, ok := c.Time(text, b.order)
	if !ok && !b.rules.Settled {
		other := value.DayFirst + value.MonthFirst - b.order
		if t, ok = c.Time(text, other); ok {
			b.order, b.Stale = other, b.Stale || b.facts.has(sawOrdered)
		}
	}
	if ok && t.Ordered {
		if b.facts |= sawOrdered; !t.Swappable {
			b.facts |= sawDayFirst << (b.order - value.DayFirst)
		}
	}
	return t, ok
}
