"""Two sides that follow each other in time: their days, and whether one has fewer."""

from dataclasses import dataclass

import numpy as np

from sqlaudit.profiles.periods import Periods

_BUSY = 5  # rows a date, past which a date with none is no accident
_MISSING_ROWS = 20  # a few rows start late and end early by chance


@dataclass(frozen=True)
class Calendar:
    """Times are numbered hours. A date is a day, or an hour if neither side lasts three days."""

    hours: np.ndarray
    sizes: np.ndarray
    """Each hour's size on each side."""
    later: int
    offset: int
    """The hour at which days start, which is not 0 if the sides part in another time zone."""

    @classmethod
    def of(cls, hours: np.ndarray, sizes: np.ndarray) -> "Calendar | None":
        hours, sizes = hours[hours >= 0], sizes[hours >= 0]
        own = [hours[sizes[:, side] > 0] for side in (0, 1)]
        if not all(map(len, own)):
            return None
        later = int(own[1].min() > own[0].min())
        end, start = own[1 - later].max(), own[later].min()
        if end >= start:
            return None
        return cls(hours, sizes, later, int(start % 24) if start // 24 == end // 24 else 0)

    @property
    def tick(self) -> int:
        """The hours in a date."""
        longest = max(np.ptp(self.hours[self.sizes[:, side] > 0]) for side in (0, 1))
        return 24 if longest >= 48 else 1

    def dates(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """The hours at which a side's dates start, and their sizes."""
        mine = self.sizes[:, side] > 0
        starts = self.hours[mine] - (self.hours[mine] - self.offset) % self.tick
        dates, which = np.unique(starts, return_inverse=True)
        return dates, np.bincount(which, self.sizes[mine, side])

    @property
    def is_regular(self) -> bool:
        """Whether the dates that have rows are set by a schedule, and not by chance."""
        (first, sizes), (second, more) = self.dates(0), self.dates(1)
        sizes, steps = np.append(sizes, more), np.append(np.diff(first), np.diff(second))
        even = np.ptp(sizes) == 0 and len(steps) and steps.max() <= 4 * steps.min()
        return bool(sizes.mean() >= _BUSY or even)

    def seasons(self, days: np.ndarray) -> np.ndarray:
        """For numbered days: the weekday, and the month too if both sides have the same ones."""
        months = [np.unique(_month(self.dates(side)[0])) for side in (0, 1)]
        by_month = len(months[0]) > 1 and np.array_equal(months[0], months[1])
        is_daily = np.median(np.diff(np.unique(days[days >= 0]))) < 7
        seasons = days % 7 * is_daily + 7 * _month(np.maximum(days, 0) * 24) * by_month
        return np.where(days >= 0, seasons, -1)

    def surplus(self) -> tuple[range, list[float]] | None:
        """The hours that make the first side longer than the second, and each one's days.

        A later period lacks its end, and an earlier one its start.
        """
        (long, _), (short, sizes) = self.dates(0), self.dates(1)
        step = float(np.median(np.diff(long))) if len(long) > 1 else self.tick
        if self.is_regular:
            kept, hours = len(short), [len(long) * step, len(short) * step]
        else:
            hours = [np.ptp(long) + step, np.ptp(short) + step]
            kept = int(np.sum((long - long[0] if self.later else long[-1] - long) < hours[1]))
            if (1 - hours[1] / hours[0]) * sizes.sum() < _MISSING_ROWS:
                return None
        if kept >= len(long):
            return None
        dropped = long[kept:] if self.later else long[:-kept]
        return range(dropped[0], dropped[-1] + self.tick), [length / 24 for length in hours]


def _month(hours: np.ndarray) -> np.ndarray:
    return Periods("", "month").of_hours(hours) % 12
