"""What the Open OnDemand form's account and reservation mean for the job scripts of a copy."""

from tfhpc import scheduler, sites
from tfhpc.errors import UserError
from tfhpc.workbook.copy import Record


def follow_the_class(
    record: Record, today: sites.Site, offered_account: str, offered_reservation: str
) -> None:
    """Keep in the record only what a learner chose against the class's own settings.

    The form sends both fields at every launch, and an empty one is not a choice for all time.
    `today` is the site as the workshop file and the profile give it today.
    """
    is_left_empty = not record.account and not offered_account
    if is_left_empty or record.account == today.account:
        record.account = None

    if not record.reservation:  # The session is outside the reservation, but its jobs need not be.
        record.reservation = _if_active(today.reservation or offered_reservation, today)
    if record.reservation == today.reservation:
        record.reservation = None


def _if_active(name: str, today: sites.Site) -> str:
    """A job that names a reservation waits until it begins, and is refused once it has ended."""
    if not name:
        return ""
    try:
        return name if scheduler.reservation(name).get("State") == "ACTIVE" else ""
    except UserError:  # There is no Slurm inside a container.
        return today.reservation
