"""The settings that may follow a data set's name."""

from collections.abc import Iterable

from hierjax.errors import HierjaxError, check_choice


def read_settings(text: str, allowed: Iterable[str], title: str) -> dict[str, str]:
    """The pairs in `name=value,name=value`. `title` names the data set in messages."""
    settings: dict[str, str] = {}
    for setting in filter(str.strip, text.split(",")):
        name, _, value = map(str.strip, setting.partition("="))
        check_choice(f"a setting of {title}", name, allowed)
        if name in settings:
            raise HierjaxError(f"{title}: {name} is given twice")
        if not value:
            raise HierjaxError(f"{title}: {name} has no value; write {name}=VALUE")
        settings[name] = value
    return settings
