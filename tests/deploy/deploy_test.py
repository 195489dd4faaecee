"""Follows the manual from the install to shipped logs, on a machine made of namespaces."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BINARY_DIR, SOURCE_DIR
from monitor.faults import Log, until

MACHINE = Path(__file__).with_name("machine")
RECIPES = SOURCE_DIR / "examples/deploy"
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
INSTALL = f"""cmake --install {BINARY_DIR} --prefix /usr/local >/dev/null
    install -D {BINARY_DIR}/fixtures/deploy_server /opt/shop/server"""


def cgroup_root():
    """Our own group in the unified hierarchy, or None."""
    mount = re.search(r"^\S+ (\S+) cgroup2 rw", Path("/proc/mounts").read_text(), re.M)
    own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.M)
    return Path(mount[1], own[1]) if mount and own else None


def remove_group(group):
    until("an empty group", lambda: "populated 0" in (group / "cgroup.events").read_text())
    for folder, _, _ in os.walk(group, topdown=False):
        os.rmdir(folder)


class Deploy(unittest.TestCase):
    def setUp(self):
        self.srv = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.srv.chmod(0o777)
        tried = subprocess.run([MACHINE, self.srv, "true"], capture_output=True, text=True)
        if tried.returncode:
            self.skipTest(f"cannot make the namespaces: {tried.stderr}")

    def on_machine(self, script):
        return [MACHINE, self.srv, "env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                "sh", "-ec", script]

    def signatures(self):
        return sorted({Log(path).signature for path in self.srv.rglob("[hc]*.log")})

    def assert_both_faults(self):
        crash, hang = self.signatures()
        self.assertRegex(crash, "^crash: .* in bad_request")
        self.assertRegex(hang, "^hang: .* in slow_request")

    def test_the_readmes_install_and_example(self):
        readme = (SOURCE_DIR / "README.md").read_text()
        (self.srv / "app.c").write_text(re.search(r"```c\n(.*?)```", readme, re.S)[1])
        lines = [line.split("#")[0] for line in readme.splitlines()]
        install = [line.removeprefix("sudo ") for line in lines if line.startswith("sudo ")]
        build = next(line for line in lines if line.startswith("cc app.c"))
        script = "\n".join(install).replace("out/release", f"{BINARY_DIR} --prefix /usr/local")
        script += f"\ncd /srv\n{build}\n{AS_NOBODY} ./app"
        done = subprocess.run(self.on_machine(script), capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(self.signatures()[0], "^hang: .* in main")

    def test_systemd_runs_the_service_and_ships_its_logs(self):
        parent = cgroup_root()
        if not (parent and os.access("/lib/systemd/systemd", os.X_OK) and shutil.which("rsync")):
            self.skipTest("needs systemd, rsync and the unified cgroup hierarchy")
        group = Path(tempfile.mkdtemp(prefix="stackwatch-test-", dir=parent))
        self.addCleanup(remove_group, group)
        # These are all the units that it knows, so none of the distribution's can run.
        units = shutil.copytree(RECIPES, self.srv / "units")
        for name in ["sysinit", "basic", "paths"]:
            (units / f"{name}.target").write_text("[Unit]\nDefaultDependencies=no\n")
        (units / "default.target").write_text("[Unit]\nWants=shop.service shop-faults.path\n")
        script = f"""{INSTALL}
            container=test SYSTEMD_UNIT_PATH=/srv/units SYSTEMD_GENERATOR_PATH=/none \\
                exec /lib/systemd/systemd --log-target=null --default-standard-output=null"""
        enter = ["sh", "-c", f'echo 0 >{group}/cgroup.procs && exec "$@"', "sh"]
        with subprocess.Popen([*enter, *self.on_machine(script)]) as machine:
            try:
                until("two logs", lambda: len(self.signatures()) >= 2 or machine.poll() is not None)
            finally:
                machine.kill()
        self.assert_both_faults()

    def test_the_containers_command_as_pid_1(self):
        parts = re.findall(r"^(?:ENTRYPOINT|CMD) (.*)", (RECIPES / "Containerfile").read_text(), re.M)
        command = shlex.join(word for part in parts for word in json.loads(part))
        script = f"""{INSTALL}
            mkdir /var/log/shop && mount --bind /srv /var/log/shop && cd /
            ulimit -c 0 && exec {AS_NOBODY} {command}"""
        done = subprocess.run(self.on_machine(script), capture_output=True, text=True)
        self.assertNotEqual(done.returncode, 0)
        self.assert_both_faults()


if __name__ == "__main__":
    unittest.main(verbosity=2)
