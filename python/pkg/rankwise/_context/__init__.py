"""What a computation runs on: its device, its threads and its random numbers."""

from rankwise._context.context import Context, Device, gpu_names, worker_count

__all__ = ["Context", "Device", "gpu_names", "worker_count"]
