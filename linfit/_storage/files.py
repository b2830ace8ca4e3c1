"""Saving a fit, and opening a file of any kind."""

from collections.abc import Mapping
from typing import Any

from linfit._analysis.strata.combined import Combined
from linfit._fit import Fit
from linfit._linalg.arrays import quiet
from linfit._stacks.stack import Stack
from linfit._storage.archive import ArrayWriter, check_checksum, decoding, read_archive, write_archive
from linfit._storage.experiments import experiment_document, experiment_of
from linfit._storage.fits import fit_entry, fit_of
from linfit._storage.stacks import stack_of
from linfit._storage.version1 import check_unedited


@quiet
def save(fit: Fit, path: Any) -> None:
    """Write the fit to one file, which `lf.load` opens in this or any later release. It holds no rows, and no pickle.

    Parameters
    ----------
    path : str or Path
        A file that is there already is replaced in one step.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "line.linfit"
    >>> lf.lm("y ~ x", df).save(path)
    >>> lf.load(path).predict({"x": [11]}).round(3).tolist()
    [17.533]
    """
    arrays = ArrayWriter()
    write_archive(path, {"model": fit_entry(fit, arrays)}, arrays)


@quiet
def save_experiment(combined: Combined, path: Any) -> None:
    """Write the fit to one file, which `lf.load` opens in this or any later release. It holds no rows, and no pickle.

    Parameters
    ----------
    path : str or Path
        A file that is there already is replaced in one step.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "trial.linfit"
    >>> lf.aov("y ~ h + Error(g)", df).save(path)
    >>> lf.load(path).strata
    ['g', 'Within']
    """
    arrays = ArrayWriter()
    write_archive(path, experiment_document(combined, arrays), arrays)


@quiet
def read(path: Any, env: Mapping[str, Any]) -> Fit | Stack | Combined:
    document, arrays = read_archive(path)
    with decoding(path):
        if arrays.version == 1 and "checksum" not in document:
            check_unedited(document, arrays)
        else:
            check_checksum(document, arrays)
        if "groups" in document or "responses" in document:
            return stack_of(document, arrays, env, path)
        fit = fit_of(document["model"], arrays, env)
        return experiment_of(document["experiment"], arrays, fit) if "experiment" in document else fit
