"""The probe's command line. trytrace runs this file by its path.

serve CONFIG           import the preload, then fork for each run asked for on standard input
once CONFIG RUN        import the preload, then do the run in the folder RUN in this process
version CONFIG NAME    print whether there is a package of this name, and its version
describe CONFIG        print what the interpreter knows of the files that a printed trace names
"""

import json
import os
import sys

action, configuration = sys.argv[1], json.loads(sys.argv[2])
# Under `PYTHONSAFEPATH` the path does not start with this file's folder.
if not getattr(sys.flags, "safe_path", False):
    del sys.path[0]
sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
__import__("trytrace_probe")
sys.path[:1] = configuration["path"]

if action in ("serve", "once"):
    from trytrace_probe.running import run
    from trytrace_probe.serving import preload, serve

    # The program's own module is in place before the preload, since `multiprocessing` and others
    # keep the `__main__` that they find. `probe` keeps this one alive.
    probe, sys.modules["__main__"] = sys.modules["__main__"], type(sys)("__main__")
    if action == "serve":
        run(*serve(configuration))
    # A failure is met again in the run, which reports it.
    preload(configuration)
    run(sys.argv[3], configuration["preload"])

from trytrace_probe.packages import look_up, roots_of, versions_of  # noqa: E402

if action == "version":
    answer = json.dumps(look_up(sys.argv[3], configuration))
else:
    from trytrace_probe.sources import describe_files

    roots = {**roots_of(configuration["packages"]), **versions_of(configuration["packages"])}
    files = describe_files(dict.fromkeys(configuration["files"]), roots, scopes=True)
    answer = json.dumps({"roots": roots, "files": files})
# An import may have printed something, and may have left threads or exit handlers.
print(f"\n{answer}", flush=True)
os._exit(0)
