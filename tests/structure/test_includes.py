"""Includes run one way: a folder uses only those before it, as docs/architecture.md says."""

import re
import unittest
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAYERS = "io text places pickle kernels tensor formats model remap values suggest learn export verify translate compat"
CORE = [f"core/{name}/" for name in LAYERS.split()]
GUI = [
    f"app/gui/{name}/" for name in "common document session dialogs rule_editor findings values panels compare".split()
]
ORDER = [*CORE, "app/cli/", "app/python/", *GUI, "app/gui/"]
INCLUDES = {
    str(path.relative_to(ROOT)): re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE)
    for folder in ("core", "app")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".cpp", ".h")
}


def level_of(path):
    return next(level for level, folder in enumerate(ORDER) if path.startswith(folder))


class Includes(unittest.TestCase):
    def test_folders_use_only_earlier_ones(self):
        for path, names in INCLUDES.items():
            for name in INCLUDES.keys() & names:
                self.assertLessEqual(level_of(name), level_of(path), f"{path} includes {name}")

    def test_headers_have_no_cycle(self):
        try:
            TopologicalSorter(INCLUDES).prepare()
        except CycleError as error:
            self.fail(" includes ".join(reversed(error.args[1])))

    def test_qt_and_libtorch_stay_in_their_folders(self):
        for pattern, folder in [("Q[A-Zt]", "app/gui/"), ("(ATen|c10|torch)/", "core/kernels/")]:
            users = {path for path, names in INCLUDES.items() if any(re.match(pattern, name) for name in names)}
            self.assertTrue(users)
            self.assertEqual({path for path in users if not path.startswith(folder)}, set())

    def test_system_calls_stay_in_their_folder(self):
        posix = r"(unistd|fcntl|dlfcn|poll|sched|spawn|sys/\w+)\.h"
        users = {path for path, names in INCLUDES.items() if any(re.fullmatch(posix, name) for name in names)}
        self.assertEqual({str(Path(path).parent) for path in users}, {"core/io/platform"})

    def test_only_released_clients_use_compat(self):
        users = {path for path, names in INCLUDES.items() if any(name.startswith("core/compat/") for name in names)}
        self.assertEqual({str(Path(path).parent) for path in users}, {"core/compat"})

    def test_no_source_uses_a_path_that_has_moved(self):
        for path, names in INCLUDES.items():
            self.assertEqual([name for name in names if name.startswith("core/") and name not in INCLUDES], [], path)


unittest.main()
