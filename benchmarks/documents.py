"""Reading, indexing and searching PDFs, against PDFium alone on the same files, at one size and ten times it."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from statistics import median

from benchmarks.memory import peak_mib
from tests.support.documents import pdf

PAGES_A_FILE, WORDS_A_PAGE, VOCABULARY, QUERIES = 100, 450, 60_000, 50
GOAL_SEARCH_MS, GOAL_GROWTH = 100, 12

_SYLLABLES = [a + b for a in "bcdfglmnprstv" for b in ("a", "e", "i", "o", "u", "ão", "és", "ar", "en")]


class Prose:
    """Made-up words, as often as Zipf's law has them."""

    def __init__(self) -> None:
        self._chance = chance = random.Random(0)
        self._words = ["".join(chance.choices(_SYLLABLES, k=chance.randint(1, 4))) for _ in range(VOCABULARY)]
        self._weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def sentence(self, length: int = 15) -> str:
        return (
            " ".join(self._chance.choices(self._words, cum_weights=self._weights, k=length)).capitalize()
            + "."
        )

    def file(self) -> bytes:
        pages = (" ".join(self.sentence() for _ in range(WORDS_A_PAGE // 15)) for _ in range(PAGES_A_FILE))
        return bytes(pdf(*pages))


def pdfium_alone(folder: Path) -> float:
    import pypdfium2

    start = time.perf_counter()
    for path in folder.glob("*.pdf"):
        document = pypdfium2.PdfDocument(path)
        for page in document:
            page.get_textpage().get_text_range()
        document.close()
    return time.perf_counter() - start


def measure_here(folder: Path) -> dict[str, float]:
    """Load the squad and open its documents, as a new process does, and count the files that this opens."""
    from elroi.documents import index  # noqa: F401 (importing NumPy is no part of the work)
    from elroi.service.documents import collection_of
    from elroi.squad.loader import load_squad

    prose, opened = Prose(), set()
    sys.addaudithook(lambda event, args: opened.add(str(args[0])) if event == "open" else None)
    before, start = peak_mib(), time.perf_counter()
    collection = collection_of(load_squad(folder))
    seconds, searches = time.perf_counter() - start, []
    for _ in range(QUERIES):
        query, start = prose.sentence(10), time.perf_counter()
        if len(collection.given(query)) < 5:
            raise SystemExit(f"Too few passages for: {query}")
        searches.append((time.perf_counter() - start) * 1000)
    return {
        "seconds": seconds,
        "pages": sum(document.pages or 0 for document in collection.documents),
        "opened": sum(name.endswith(".pdf") for name in opened),
        "search_ms": median(searches),
        "slowest_ms": max(searches),
        "mib": peak_mib() - before,
    }


def measure_apart(folder: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.documents", "--inside", str(folder)]
    home = {"ELROI_HOME": str(folder.parent / "home")}
    found: dict[str, float] = json.loads(subprocess.check_output(command, env=os.environ | home))
    return found


def measure(pages: int) -> tuple[dict[str, float], bool]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, prose = Path(scratch, "squad"), Prose()
        folder.mkdir()
        (folder / "squad.yaml").write_text("knowledge: [.]\nagents: [{name: Reader}]")
        for number in range(pages // PAGES_A_FILE):
            (folder / f"{number}.pdf").write_bytes(prose.file())
        time.sleep(2)  # A file that was written just now is always hashed again.
        floor, first, again = pdfium_alone(folder), measure_apart(folder), measure_apart(folder)
        (folder / "0.pdf").write_bytes(prose.file())
        edited = measure_apart(folder)
    goal = 2 * floor + 5
    print(f"{first['pages']:,.0f} pages in {pages // PAGES_A_FILE} files")
    print(f"  read and indexed: {first['seconds']:.2f} s; PDFium alone {floor:.2f} s; goal {goal:.2f} s")
    print(f"  a search: {first['search_ms']:.1f} ms, at most {first['slowest_ms']:.1f} ms")
    print(f"  memory: {first['mib']:.0f} MiB")
    for title, found in (("unchanged", again), ("one file edited", edited)):
        print(f"  {title}, in a new process: {found['seconds']:.2f} s, files opened: {found['opened']:.0f}")
    return first | {"goal": goal}, (first["pages"], again["opened"], edited["opened"]) == (pages, 0, 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2000, help=f"a multiple of {PAGES_A_FILE}")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        print(json.dumps(measure_here(arguments.inside)))
        return 0
    (small, small_holds), (large, large_holds) = measure(arguments.pages), measure(10 * arguments.pages)
    growth = [large[name] / max(small[name], 1e-9) for name in ("seconds", "search_ms", "mib")]
    print("At ten times the size: indexing {:.1f} ×, a search {:.1f} ×, memory {:.1f} ×".format(*growth))
    is_quick = small["seconds"] <= small["goal"] and small["slowest_ms"] < GOAL_SEARCH_MS
    met = small_holds and large_holds and is_quick and max(growth[0], growth[2]) <= GOAL_GROWTH
    print("Every goal is met." if met else "A goal is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
