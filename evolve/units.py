"""Durations and sizes as people read them."""


def span(seconds: float) -> str:
    if 0 < seconds < 1:
        return f"{seconds:.1g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def amount(size: float) -> str:
    return f"{size / 1e9:.3g}GB" if size >= 999.5e6 else f"{size / 1e6:.3g}MB"
