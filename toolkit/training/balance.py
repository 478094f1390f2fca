"""How hard each head pulls on the backbone that it shares."""

_NEWEST = 0.05


def balanced(levels: dict[str, float], loss: float, norm: float) -> float:
    """The factor for a head's gradient of this norm. `levels` is that head's running state, empty at first.

    A gradient is divided by its usual norm, so that no task drowns another. What a nearly learned task still has to
    say is mostly noise, so its pull fades with the cube root of its loss, as in GradNorm (Chen et al. 2018).
    """
    first = levels.setdefault("first_loss", max(abs(loss), 1e-6))
    for name, value in (("loss", abs(loss)), ("norm", norm)):
        levels[name] = max((1 - _NEWEST) * levels.get(name, value) + _NEWEST * value, 1e-6)
    return float(min(levels["loss"] / first, 1) ** (1 / 3) / levels["norm"])
