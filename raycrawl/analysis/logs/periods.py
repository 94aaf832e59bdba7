"""The periods in one client's requests.

Time is cut into slots, and the client's *signal* is 1 in the slots in which it made a request and 0 in the others. A
period is a peak in that signal's power spectrum. A *place* is an index into the spectrum, which may be fractional.
Inside this module periods are in slots. A *rarity* is minus the natural logarithm of a probability.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

SLOT = 10.0  # A slot lasts this many seconds. sql/figures.sql has the same number.
FEWEST_SLOTS = 8  # A client must be active in this many slots, and in this many separate bursts.
LONGEST_SIGNAL = 2**21  # Only this many of the latest slots are examined, which is about eight months.

Array = NDArray[Any]

_FEWEST_CYCLES = 4
_MOST_PERIODS = 3
_PADDING = 2  # The signal is padded with zeros to this multiple of its length, which gives a finer spectrum.
_RARITY = 9.0  # Pure noise passes for a period in about one of e^_RARITY signals.
_BAND = 128  # The noise level is measured over bands of about this many frequencies, and wider ones higher up.
# A harmonic shows if it has this many times the power of the noise, and this share of the power of the peak.
_LEAST_HARMONIC_LEVEL = 2.5
_LEAST_HARMONIC_SHARE = 0.2
_MOST_HARMONICS = 24
# A comb sums the levels of this many harmonics, and stands out if the sum exceeds `_LEAST_COMB_LEVEL`.
_COMB_TEETH = 16
_LEAST_COMB_LEVEL = 48.0
_PHASE_WINDOW = 1 / 24  # Bursts are on time together if they begin within this share of the cycle.
_PRIMES = [n for n in range(2, 1000) if all(n % d for d in range(2, math.isqrt(n) + 1))]


def periods_of(slots: Array) -> list[float]:
    """Return the periods in seconds, the strongest first. `slots` are the active slots, distinct and in order."""
    slots = slots[slots > slots[-1] - LONGEST_SIGNAL]
    slots, found = slots - slots[0], list[float]()
    # A steady pace of 10 to 20 s skips a slot now and then, which would look like a longer period.
    gaps = np.diff(slots)
    if 2 * np.sum(gaps == 2) > np.sum(gaps > 1) and 20 * np.sum(gaps == 1) > len(gaps):
        slots = np.union1d(slots, slots[:-1][gaps == 2] + 1)
    while len(slots) >= FEWEST_SLOTS and len(found) < _MOST_PERIODS and (period := _strongest_period(slots)):
        if any(is_multiple(period, earlier) for earlier in found) or not _bursts_agree(slots, period):
            break
        found.append(period)
        slots = _unexplained_slots(slots, period)
    return [float(f"{period * SLOT:.3g}") for period in found]


def _strongest_period(slots: Array) -> float | None:
    """Return the fundamental period of the strongest peak, or None if nothing stands out from the noise."""
    span = int(slots[-1] - slots[0]) + 1
    length = _fast_fft_length(_PADDING * span)
    signal = np.zeros(length, np.float32)
    signal[slots - slots[0]] = 1
    signal[:span] -= len(slots) / span
    spectrum = np.fft.rfft(signal)
    power, lowest = spectrum.real**2 + spectrum.imag**2, math.ceil(_FEWEST_CYCLES * length / span)
    noise = _noise_levels(power)
    peaks = lowest + np.flatnonzero(power[lowest:] > (math.log(span) + _RARITY) * noise[lowest:])
    if len(peaks):
        # Harmonics can be about as strong as their fundamental, so take the lowest peak that has half the most power.
        first = int(peaks[np.argmax(power[peaks] >= power[peaks].max() / 2)])
        place = _refined_frequency(slots, first / length, 1.5 / span) * length
    elif not (place := _best_comb(power / noise, lowest)):
        return None
    # The peak may still be a harmonic. Go down to a lower frequency for as long as that one's harmonics show.
    while prime := next((p for p in _PRIMES if place / p >= lowest and _is_harmonic(power, noise, place, p)), None):
        place /= prime
    return length / place


def _best_comb(levels: Array, lowest: int) -> float:
    """Return the place whose harmonics stand out most when they are summed, or 0 if there is none.

    Short visits that are on time spread their power over many harmonics, of which none may stand out alone. `levels` is
    the power divided by the noise.
    """
    tops = np.arange(_COMB_TEETH * lowest, len(levels) // 4)
    sums = sum(
        (levels[(tops * tooth + _COMB_TEETH // 2) // _COMB_TEETH] for tooth in range(1, _COMB_TEETH + 1)),
        np.zeros(len(tops)),
    )
    return float(tops[sums.argmax()]) / _COMB_TEETH if len(tops) and sums.max() > _LEAST_COMB_LEVEL else 0.0


def _noise_levels(power: Array) -> Array:
    """Return the mean power of the noise at each place.

    It is measured band by band, since bursts of requests raise it towards long periods.
    """
    noise, start = np.empty_like(power), 0
    while start < len(power):
        end = start + max(start // 4, min(_BAND, 16 + start))
        noise[start:end] = np.median(
            power[max(start - _BAND // 8, 0) : max(end, start + _BAND // 4) : 1 + start // 4096]
        )
        start = end
    level: Array = np.maximum(noise / math.log(2), 1e-6 * power.max() + 1e-9)
    return level


def _is_harmonic(power: Array, noise: Array, place: float, prime: int) -> bool:
    """Whether the peak at `place` is a harmonic of `place / prime`. If so, the other harmonics of that show too."""
    multiples = np.arange(1, _MOST_HARMONICS + 1)
    multiples = multiples[
        (multiples % prime > 0) & (multiples <= 3 * prime) & (multiples * place / prime < len(power) - 1)
    ]
    harmonics = np.rint(multiples * place / prime).astype(int)
    if 4 * np.count_nonzero(power[harmonics] > _LEAST_HARMONIC_LEVEL * noise[harmonics]) < 3 * len(harmonics):
        return False
    return bool(np.quantile(power[harmonics], 0.25) >= _LEAST_HARMONIC_SHARE * power[min(round(place), len(power) - 1)])


def _refined_frequency(slots: Array, frequency: float, within: float) -> float:
    """Return the strongest frequency near `frequency`, more exactly than the spectrum's grid gives it."""
    sample = slots[:: 1 + len(slots) // 5000]
    for _ in range(3):
        tried = frequency + np.linspace(-within, within, 13)
        strength = np.abs(
            np.exp(2j * np.pi * np.outer(tried, sample)).sum(axis=1) - _transform_of_even_signal(sample, tried)
        )
        frequency, within = float(tried[strength.argmax()]), within / 5
    return frequency


def _transform_of_even_signal(slots: Array, frequencies: Array) -> Array:
    """Return the Fourier transform that the same number of active slots would have, if spread evenly over the span."""
    span, middle = slots[-1] - slots[0] + 1, (slots[0] + slots[-1]) / 2
    even: Array = len(slots) * np.sinc(frequencies * span) * np.exp(2j * np.pi * frequencies * middle)
    return even


def _bursts_agree(slots: Array, period: float) -> bool:
    """Whether the bursts of requests fall in one part of the cycle.

    A few long visits at random times give peaks too, and this test tells them from a true period.
    """
    span = slots[-1] - slots[0]
    starts = np.flatnonzero(np.diff(slots, prepend=-np.inf) > max(min(period / 20, span / len(slots) / 4), 1))
    if len(starts) < FEWEST_SLOTS:
        return False
    rarity = max(_rayleigh_rarity(slots, starts, period), _window_rarity(slots[starts], period))
    return rarity > math.log(span / period) + _RARITY


def _rayleigh_rarity(slots: Array, starts: Array, period: float) -> float:
    """Return how rarely random bursts would lean so far to one phase, by Rayleigh's test.

    `starts` has the index in `slots` at which each burst begins.
    """
    vectors = np.add.reduceat(np.exp(2j * np.pi * slots / period), starts)
    strength = float(abs(vectors.sum()) ** 2 / (np.sum(abs(vectors) ** 2) + 1e-9))
    return max(strength, -(len(vectors) - 1) / 2 * math.log(max(1 - strength / len(vectors), 1e-9)))


def _window_rarity(starts: Array, period: float) -> float:
    """Return how rarely so many cycles would have a burst begin in the same short window, wherever that window is."""
    turns, cycles = starts / period, math.ceil((starts[-1] - starts[0]) / period) + 1
    phases = np.sort(turns % 1)
    best = phases[
        np.argmax(np.searchsorted(np.append(phases, phases + 1), phases + _PHASE_WINDOW) - np.arange(len(phases)))
    ]
    shifted = turns - best + 1e-9
    on_time = len(np.unique(np.floor(shifted[shifted % 1 <= _PHASE_WINDOW])))
    usual = min(len(starts) * _PHASE_WINDOW, cycles)
    surprise = on_time * math.log(on_time / usual) - on_time + usual if on_time > max(usual, cycles / 3) else 0.0
    return surprise + 2 * math.log(_PHASE_WINDOW)


def _unexplained_slots(slots: Array, period: float) -> Array:
    """Return the slots that lie outside the part of the cycle in which the client tends to be active."""
    bins = int(min(max(period, 2), 20))
    phases = (slots / period % 1 * bins).astype(int)
    counts = np.bincount(phases, minlength=bins)
    usual = np.quantile(counts, 0.25)
    rest: Array = slots[counts[phases] <= max(1.5 * usual + 3 * math.sqrt(usual), counts.max() / 4)]
    return rest


def is_multiple(one: float, other: float) -> bool:
    """Whether either period is a whole multiple of the other, or nearly so."""
    ratio = max(one, other) / min(one, other)
    return abs(ratio - round(ratio)) < 0.02


def _fast_fft_length(least: int) -> int:
    """Return a length of at least `least` that has only small prime factors, for which the FFT is fast."""
    return min(odd << max((least - 1) // odd, 0).bit_length() for odd in (1, 3, 5, 9, 15))
