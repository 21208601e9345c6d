"""How the best result depends on one swept key, or on two."""

from collections.abc import Sequence

from pipeline.analysis.groups import Group, named
from pipeline.analysis.settings import Setting, values_of
from pipeline.grouping import grouped

Profile = dict[tuple[str, ...], Setting]  # The best setting at each combination of values.


def profiles(group: Group, keys: Sequence[str]) -> dict[str, Profile]:
    """A profile for each optimizer that varies all `keys`."""
    settings = [s for s in group.settings if all(key in s.params for key in keys)]
    at_one_place = grouped(settings, lambda setting: setting.pick(keys)).values()
    # No choice is made between settings that cannot be ranked together: each gets a profile.
    separate = [
        key
        for key in group.unranked_keys
        if any(len(values_of(alike, key)) > 1 for alike in at_one_place)
    ]
    by_name = grouped(settings, lambda setting: named(setting, separate))
    return {
        name: {
            place: min(alike, key=lambda setting: setting.rank(group.criterion))
            for place, alike in grouped(tried, lambda s: tuple(s.params[k] for k in keys)).items()
        }
        for name, tried in sorted(by_name.items())
        if all(len(values_of(tried, key)) > 1 for key in keys)
    }


def is_grid(profile: Profile) -> bool:
    """Whether two keys were varied apart. Varied together, they would leave a map nearly empty."""
    across, up = (len(set(values)) for values in zip(*profile, strict=True))
    return 2 * len(profile) > across * up
