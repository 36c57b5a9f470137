"""Angles in the sexagesimal forms that other programs parse."""


def hours(ra_deg: float, decimals: int = 0) -> str:
    """`19:45:30.506`."""
    per_hour = 3600 * 10**decimals
    return _sexagesimal(round(ra_deg / 15 * per_hour) % (24 * per_hour), decimals, "::")


def degrees(dec_deg: float, decimals: int = 0, marks: str = "::") -> str:
    """`-01:42:10.071`, always with a sign."""
    steps = round(abs(dec_deg) * 3600 * 10**decimals)
    return ("-" if dec_deg < 0 else "+") + _sexagesimal(steps, decimals, marks)


def _sexagesimal(steps: int, decimals: int, marks: str) -> str:
    """Rounding comes first, so that no field ever reads 60."""
    seconds, fraction = divmod(steps, 10**decimals)
    text = f"{seconds // 3600:02d}{marks[0]}{seconds // 60 % 60:02d}{marks[1]}{seconds % 60:02d}"
    return f"{text}.{fraction:0{decimals}d}" if decimals else text
