"""The oracle of the sampling operators: a stable sort and running sums, in float64.

Each check takes its arguments on the CPU, and returns the methods that its calls took.
"""

from math import inf

import torch

from tests.support.selection import Trial, filled_unless

MASS_TOLERANCE = 1e-5

# Each device with each combination of methods that can be forced on it.
METHODS = [
    ("cpu", ("sampling.own_rows",)),
    ("cpu", ("sampling.share_rows",)),
    *(
        ("cuda", (f"sampling.{team}", f"sampling.row.{reading}"))
        for team in ("one_block", "cluster", "cooperative")
        for reading in ("held", "reread")
    ),
]


class Nucleus:
    """The falling order of each row, and how much of it the filters keep."""

    def __init__(self, logits):
        self._falling, order = logits.double().sort(descending=True, stable=True)
        self._length, self._greatest = logits.shape[-1], self._falling[..., :1]
        self.ranks = torch.empty_like(order).scatter_(
            -1, order, torch.arange(self._length).expand(order.shape)
        )

    def by_row(self, numbers, default):
        numbers = torch.as_tensor(default if numbers is None else numbers, dtype=torch.float64)
        has_last = numbers.dim() == self.ranks.dim()
        return (numbers if has_last else numbers[..., None]).expand(self._greatest.shape)

    def masses(self, temperature=None):
        """They are in falling order."""
        is_greatest = (self._falling == self._greatest) | self._falling.isnan()
        depths = (self._falling - self._greatest) / self.by_row(temperature, 1).clamp(1e-300, 1e300)
        return depths.exp().where(self._greatest.isfinite(), is_greatest)

    def counts(self, k, p, temperature=None):
        """The fewest and the most tokens that each row may keep."""
        most, mass = self.by_row(k, 0), self.by_row(p, 1)
        most = most.where(most >= 1, self._length).clamp(max=self._length).long()
        most = most.where(self.by_row(temperature, 1) > 0, 1)
        sums = self.masses(temperature).cumsum(-1)
        running = sums / sums.gather(-1, most - 1)
        return [
            ((running < mass + slack).sum(-1, keepdim=True) + 1).minimum(most).where(mass < 1, most)
            for slack in (-MASS_TOLERANCE, MASS_TOLERANCE)
        ]


def check_top_k_top_p(logits, device, settings, *, layout="contiguous", methods=()):
    """`settings` are pairs of k and p."""
    trial, nucleus = Trial("top_k_top_p", logits, device, layout, methods), Nucleus(logits)
    for k, p in settings:
        actual = trial(k=k, p=p)
        low, high = nucleus.counts(k, p)
        count = (actual != -inf).sum(-1, keepdim=True)
        name = f"rows kept {count.flatten()[:9].tolist()}, for {low.flatten()[:9].tolist()} or a few more"
        trial.expect(name, actual, filled_unless(nucleus.ranks < count.clamp(low, high), logits, -inf))
    return trial.taken


def check_sample(logits, device, settings, *, uniform=None, layout="contiguous", methods=()):
    """`settings` are triples of k, p and temperature. By default, each gets new uniform numbers."""
    trial, nucleus = Trial("sample", logits, device, layout, methods), Nucleus(logits)
    is_empty = (logits == -inf).all(-1, keepdim=True)
    for k, p, temperature in settings:
        given = torch.rand(logits.shape[:-1], dtype=torch.float64) if uniform is None else uniform
        tokens = trial(k=k, p=p, temperature=temperature, uniform=given)[..., None]
        low, high = nucleus.counts(k, p, temperature)
        masses, share = nucleus.masses(temperature).gather(-1, nucleus.ranks), nucleus.by_row(given, None)
        # Whichever of the doubtful tokens were kept, the running mass lies between these two.
        least, most = ((masses * (nucleus.ranks < count)).cumsum(-1) for count in (low, high))
        before = (least.gather(-1, (tokens - 1).clamp(min=0)) * (tokens > 0)) / most[..., -1:]
        through = most.gather(-1, tokens) / least[..., -1:]
        is_right = (before <= share + MASS_TOLERANCE) & (through > share - MASS_TOLERANCE)
        is_right &= (nucleus.ranks.gather(-1, tokens) < high) & (masses.gather(-1, tokens) > 0)
        is_right = is_right.where(~is_empty, tokens == 0)
        trial.expect(f"drew {tokens.flatten()[:9].tolist()}", is_right, torch.ones_like(is_right))
    return trial.taken
