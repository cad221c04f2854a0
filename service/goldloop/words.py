"""How pages and commands write amounts and metrics. It imports nothing, so commands start fast."""

METRIC_TITLES = {"accuracy": "accuracy", "micro_f1": "micro-F1", "span_f1": "span F1"}


def number(value: float) -> str:
    """With thousands separators; a fraction gets two decimals, or more if it is tiny."""
    if value == int(value):
        return f"{int(value):,}"
    return f"{value:,.2f}" if abs(value) >= 0.1 else f"{value:.6f}".rstrip("0").ljust(4, "0")


def with_currency(amount: str, currency: str) -> str:
    """A sign goes before the amount, and a word after it."""
    is_word = currency.isalpha() or len(currency) > 3
    return f"{amount} {currency}" if is_word else f"{currency}{amount}"


def money(amount: float, currency: str) -> str:
    return with_currency(number(amount), currency)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
