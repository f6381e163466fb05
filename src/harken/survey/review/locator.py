"""Find the recording that each verdict is about, after files are renamed, grow or are replaced."""

import pandas as pd

from harken.progress import warn
from harken.survey.query import LATEST, query
from harken.survey.review.verdicts import KEY, Verdicts, current
from harken.survey.store import SurveyStore
from harken.wording import count


class VerdictLocator:
    """Follows recordings that have been scanned again since their verdicts were given."""

    def __init__(self, survey: SurveyStore) -> None:
        self._survey, self.known = survey, survey.scanned()
        self._names = {file.fingerprint: name for name, file in self.known.items() if file.fingerprint}

    def relocate(self, log: pd.DataFrame, *, own: bool = True) -> pd.DataFrame:
        """Return the verdicts with their recordings' current paths, fingerprints and sizes.

        Verdicts on audio that the survey does not hold are left out, with a warning. Pass `own=False` for
        verdicts from another survey, which cannot be matched to a file that has since grown.
        """
        columns = [log[name].tolist() for name in ("path", "fingerprint", "size_bytes")]
        grown = self._grown(set(zip(*columns, strict=True))) if own else set()

        def name_of(name: str, fingerprint: str) -> str | None:
            file = self.known.get(name)
            same = file and (fingerprint in ("", file.fingerprint) or (name, fingerprint) in grown)
            return name if same else self._names.get(fingerprint)

        paths = pd.Series(map(name_of, *columns[:2], strict=True), log.index, "str")
        if (lost := paths.isna()).any():
            warn(
                f"set aside {count(int(lost.sum()), 'verdict')} on audio that has changed or is not "
                f"in the survey, such as {log['path'][lost].iloc[0]}."
            )
        files = [self.known[name] for name in paths[~lost].tolist()]
        kept = log.assign(path=paths)[~lost]
        return kept.assign(
            fingerprint=[file.fingerprint for file in files], size_bytes=[file.size for file in files]
        ).astype(log.dtypes)

    def _grown(self, judged: set[tuple[str, str, int]]) -> set[tuple[str, str]]:
        """Return the (path, old fingerprint) of the files that were still being recorded or copied.

        Such a file is larger now, and still has at least half of its old events, which a different recording
        would not. A box need only overlap the old one, because more audio changes the background against
        which it is measured.
        """
        larger = {
            (name, fingerprint)
            for name, fingerprint, size in judged
            if (file := self.known.get(name))
            and fingerprint not in ("", file.fingerprint)
            and file.size > size
        }
        if not larger:
            return larger
        replaced = query(
            self._survey,
            f"""WITH calls AS (SELECT path, part, start_s, end_s, (channel, label, round(score, 3)) AS kind
                               FROM events SEMI JOIN larger USING (path)),
                     now AS (SELECT * FROM calls JOIN {LATEST} USING (path, part)),
                     was AS (SELECT path, part, EXISTS (
                                 FROM now WHERE now.path = calls.path AND now.kind = calls.kind
                                     AND now.start_s < calls.end_s AND calls.start_s < now.end_s
                             ) AS found FROM calls)
                SELECT path, fingerprint FROM was JOIN files USING (path, part)
                GROUP BY ALL HAVING 2 * count_if(found) < count(*)""",
            larger=pd.DataFrame(larger, columns=["path", "fingerprint"]),
        )
        return larger - set(replaced.itertuples(index=False, name=None))


def verdicts_table(survey: SurveyStore) -> pd.DataFrame:
    """Return the verdicts that count, oldest first, under their recordings' current paths."""
    log, undone = Verdicts(survey).log()
    return log if log.empty else current(VerdictLocator(survey).relocate(log), undone)


def copy_verdicts(source: SurveyStore, survey: SurveyStore) -> int:
    """Copy the verdicts on the same audio from `source`, unless `survey` has later ones. Return how many."""
    theirs = VerdictLocator(survey).relocate(verdicts_table(source), own=False)
    both = pd.concat([theirs.assign(id=0), verdicts_table(survey)]).sort_values("time", kind="stable")
    new = both.drop_duplicates(KEY, keep="last").query("id == 0")
    if len(new):
        Verdicts(survey).adopt(new)
    return len(new)
