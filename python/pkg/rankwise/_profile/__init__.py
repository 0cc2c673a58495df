"""Where a job's time goes, by region and by call."""

from rankwise._profile.profile import Profile
from rankwise._profile.report import ProfileReport

__all__ = ["Profile", "ProfileReport"]
