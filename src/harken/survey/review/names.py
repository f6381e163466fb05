"""Which of a survey's recordings each verdict is about, although files are renamed, grow or are replaced."""

import pandas as pd

from harken.progress import warn
from harken.survey.query import LATEST, query
from harken.survey.review.verdicts import KEY, Verdicts, current
from harken.survey.store import SurveyStore
from harken.wording import count


class Names:
    """Follows recordings that have been scanned again since their verdicts were given."""

    def __init__(self, survey: SurveyStore) -> None:
        self._survey, self.known = survey, survey.scanned()
        self._names = {file.fingerprint: name for name, file in self.known.items() if file.fingerprint}

    def present(self, log: pd.DataFrame, *, own: bool = True) -> pd.DataFrame:
        """Verdicts on their recordings as these are now, less those on audio that the survey does not hold.

        Only the survey's `own` verdicts can be on a file that has grown since.
        """
        columns = [log[name].tolist() for name in ("path", "fingerprint", "size_bytes")]
        grown = self._grown(set(zip(*columns, strict=True))) if own else set()

        def name_of(name: str, fingerprint: str) -> str | None:
            file = self.known.get(name)
            same = file and (fingerprint in ("", file.fingerprint) or (name, fingerprint) in grown)
            return name if same else self._names.get(fingerprint)

        paths = pd.Series(map(name_of, *columns[:2]), log.index, "str")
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
        """The files that were still being recorded or copied. Another recording has other events.

        A box need only overlap its old self, since more audio changes the background that it is drawn on.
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
            f"""WITH marks AS (SELECT path, part, start_s, end_s, (channel, label, round(score, 3)) AS mark
                               FROM events SEMI JOIN larger USING (path)),
                     now AS (SELECT * FROM marks JOIN {LATEST} USING (path, part)),
                     was AS (SELECT path, part, EXISTS (
                                 FROM now WHERE now.path = marks.path AND now.mark = marks.mark
                                     AND now.start_s < marks.end_s AND marks.start_s < now.end_s
                             ) AS found FROM marks)
                SELECT path, fingerprint FROM was JOIN files USING (path, part)
                GROUP BY ALL HAVING 2 * count_if(found) < count(*)""",
            larger=pd.DataFrame(larger, columns=["path", "fingerprint"]),
        )
        return larger - set(replaced.itertuples(index=False, name=None))


def verdicts_table(survey: SurveyStore) -> pd.DataFrame:
    """The verdicts that count, oldest first, under their recordings' present names."""
    log, undone = Verdicts(survey).log()
    return log if log.empty else current(Names(survey).present(log), undone)


def copy_verdicts(source: SurveyStore, survey: SurveyStore) -> int:
    """Bring over the verdicts on the same audio that are later than the survey's own. Return how many."""
    theirs = Names(survey).present(verdicts_table(source), own=False)
    both = pd.concat([theirs.assign(id=0), verdicts_table(survey)]).sort_values("time", kind="stable")
    new = both.drop_duplicates(KEY, keep="last").query("id == 0")
    if len(new):
        Verdicts(survey).adopt(new)
    return len(new)
