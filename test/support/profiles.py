"""Running cmt, and programs under the shim, as a user with an empty home."""

import json

from support import tree
from support.cli import COPIES

V1 = tree.SOURCE / "test/fixtures/profiles"


class User:
    def __init__(self, home):
        self.home = home
        self.cache = home / ".cache/cmt/profiles"

    def environment(self, **variables):
        return tree.environment(**{"HOME": self.home, "XDG_CACHE_HOME": ""} | variables)

    def cmt(self, *words, code=0, env=None, **options):
        result = tree.run(tree.CMT, *words, env=self.environment(**env or {}), **options)
        assert code in (result.returncode, None), result.stdout + result.stderr
        return result

    def read(self, path):
        return json.loads(self.cmt("profile", "show", path, "--json").stdout)

    def write(self, name, profile):
        """Stores a profile, given as JSON would have it, in the form that the name asks for."""
        self.cmt("profile", "import", "--output", self.home / name, input=json.dumps(profile))
        return self.home / name

    def upload(self, size, count=2, **variables):
        """Uploads under plain LD_LIBRARY_PATH. Gives the counters and standard error."""
        stats = self.home / "stats.json"
        variables = {"CMT_STATS": stats, "CMT_ADAPT": 0} | variables
        env = self.environment(shim=True, simulated=True, **variables)
        result = tree.run(COPIES, f"upload:{size}:{count}", env=env)
        assert result.returncode == 0, result.stderr
        return json.loads(stats.read_text()), result.stderr
