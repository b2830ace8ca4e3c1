"""A compact letter display: two means share a letter unless they differ."""

from string import ascii_letters

import numpy as np

from linfit._linalg.arrays import Array


def letters(differ: Array) -> list[str]:
    """The letters of each mean, given which pairs differ. The means are in ascending order, and "a" is the lowest.

    If only the first and the last of three differ, they are "a", "ab" and "b".
    """
    groups = _without_redundant(_covering_groups(~differ))
    groups.sort(key=lambda members: np.flatnonzero(members).tolist())
    # After z come the capitals, and then a1, b1 and so on, which need spaces between them.
    count = len(ascii_letters)
    names = np.array([ascii_letters[i % count] + str(i // count or "") for i in range(len(groups))])
    return [(" " * (len(groups) > count)).join(names[own]) for own in np.transpose(groups)]


def _covering_groups(alike: Array) -> list[Array]:
    """Masks of means that are all alike, until every such pair is in one. Each is grown as large as it can be."""
    groups, covered = [], ~alike
    for low in range(len(alike)):
        while not covered[low].all():
            high = np.flatnonzero(~covered[low])[-1]
            members = alike[low] & alike[high]
            for other in np.roll(np.arange(len(alike)), -low):
                if members[other]:
                    members &= alike[other]
            groups.append(members)
            covered |= np.outer(members, members)
    return groups


def _without_redundant(groups: list[Array]) -> list[Array]:
    """Drop each group whose pairs are all in others."""
    kept, covers = [], sum(np.outer(members, members).astype(int) for members in groups)
    for members in groups:
        pairs = np.ix_(members, members)
        if (covers[pairs] > 1).all():  # type: ignore[index]
            covers[pairs] -= 1  # type: ignore[index]
        else:
            kept.append(members)
    return kept
