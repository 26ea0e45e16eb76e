"""What MkDocs needs to know about this repository: where its pages are, and what a component is."""

from pathlib import Path

import griffe
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = ("*.md", "LICENSE", "CITATION.cff", "docs/**/*.md", "docs/images/*")
LINKED = ("examples/*.*", "benchmarks/**/*.py", "benchmarks/**/*.csv", "src/unswayed/**/*.py")


def on_files(files, config):
    """Lay the site out as the repository is, so that one link works in both."""
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [
        path.relative_to(ROOT) for pattern in PUBLISHED + LINKED for path in ROOT.glob(pattern)
    ]
    ours = [File(path.as_posix(), str(ROOT), config.site_dir, False) for path in sorted(paths)]
    return Files(theme + ours)


class ComponentsAreDataclasses(griffe.Extension):
    """Subclassing `Component` makes a dataclass, which reading the source alone cannot tell."""

    def on_package(self, *, pkg, **_):
        for member in pkg.members.values():
            if member.is_alias:
                continue
            if member.is_module:
                self.on_package(pkg=member)
            elif member.is_class and any(base.name == "Component" for base in member.mro()):
                decorator = griffe.ExprName("dataclasses.dataclass")
                member.decorators.append(griffe.Decorator(decorator, lineno=None, endlineno=None))
