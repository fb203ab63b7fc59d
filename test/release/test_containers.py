"""The images, and the Kubernetes examples acted out in them, on the simulated driver."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml
from support import tree
from support.tree import succeed

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("buildah"), reason="needs root and buildah"
)

CONTAINER = tree.SOURCE / "scripts/container"
CLUSTER = tree.SOURCE / "scripts/cluster"
COPY = ["copies", "upload:8388608"]
# In no folder that cmt would try by itself.
HOST_DRIVER, COMPAT_DRIVER = "/injected/libcuda.so.1", "/compat/libcuda.so.1"

# The application's image. Its programs start only if its LD_LIBRARY_PATH survives.
APP = """
FROM scratch
COPY . /
ENV PATH=/bin LD_LIBRARY_PATH=/app/lib
"""


def lay_out_app(root):
    """A shell, the test program and their libraries, taken from this machine."""
    for name in ["bin", "lib", "lib64", "app/lib", "etc", "tmp", "compat"]:
        (root / name).mkdir(parents=True)
    programs = [*map(shutil.which, ["sh", "cp", "ls"]), tree.PROGRAMS / "copies"]
    for program in programs:
        shutil.copy(program, root / "bin")
    listing = succeed("ldd", *programs, tree.CMT, tree.LIBCMT).stdout
    for library in set(re.findall(r"(/\S+) \(0x", listing)):
        folder = "lib64" if "ld-linux" in library else "app/lib" if "stdc++" in library else "lib"
        if "libcuda" not in library:
            shutil.copy(library, root / folder)
    shutil.copy(tree.SIM, root / "compat")


class Node:
    """A container store, and runs that are set up as NVIDIA's container toolkit does it."""

    def __init__(self, folder):
        self.folder = folder
        self.containers = {}
        lay_out_app(folder / "app")
        (folder / "Containerfile").write_text(APP)
        self.build("cmt", CONTAINER / "Containerfile", tree.PREFIX)
        self.build("my-app", folder / "Containerfile", folder / "app")
        add = CONTAINER / "Containerfile.add"
        self.build("cmt-tools", add, CONTAINER, "--build-arg", "BASE=my-app")

    def buildah(self, *words):
        store = ["--root", self.folder / "store", "--runroot", self.folder / "run"]
        env = tree.environment(BUILDAH_ISOLATION="chroot")
        return succeed("buildah", "--storage-driver=vfs", *store, *words, env=env)

    def build(self, name, file, context, *options):
        self.buildah("build", "--pull-never", "-t", name, "-f", file, *options, context)

    def root_of(self, image):
        if image not in self.containers:
            container = self.buildah("from", "--pull-never", image).stdout.strip()
            self.containers[image] = container, Path(self.buildah("mount", container).stdout[:-1])
        return self.containers[image][1]

    def volume(self):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o777)
        return folder

    def run(self, image, command, *, drivers=(HOST_DRIVER,), volumes=(), **variables):
        """Not as root, and with nothing writable but the volumes and /dev/shm, as in Docker."""
        root = self.root_of(image)
        (root / "injected").mkdir(exist_ok=True)
        shutil.copy(tree.SIM, root / "injected")
        folders = [str(Path(driver).parent) for driver in drivers]
        (root / "etc/ld.so.conf").write_text("\n".join(folders))
        succeed(shutil.which("ldconfig", path="/sbin:/usr/sbin"), "-X", "-r", root)

        read_only = [
            f"{root / name}:/{name}:ro" for name in ["tmp", "opt"] if (root / name).exists()
        ]
        volumes = [*read_only, *volumes]
        variables = {"CMT_ADAPT": 0, "CMT_LOG": "info", **variables}
        options = [f"--volume={volume}" for volume in volumes]
        options += [f"--env={name}={value}" for name, value in variables.items()]
        return self.buildah(
            "run", "--user=1000:1000", *options, self.containers[image][0], "--", *command
        )

    def stage(self, image, command, *, volumes=(), **options):
        """Asserts that the command's one copy is staged, and returns the log."""
        out = self.volume()
        volumes = [*volumes, f"{out}:/out"]
        log = self.run(image, command, volumes=volumes, CMT_STATS="/out/stats", **options).stderr
        assert json.loads((out / "stats").read_text())["staged_copies"] == 1, log
        return log


@pytest.fixture(scope="module")
def node():
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="cmt-test-") as folder:
        os.chmod(folder, 0o755)
        yield Node(Path(folder))


def test_the_image_holds_only_cmt(node):
    root = node.root_of("cmt")
    assert [str(path.relative_to(root)) for path in root.glob("*/*")] == ["opt/cmt"]
    assert sorted(os.listdir(root / "opt/cmt")) == ["bin", "include", "lib", "share"]


def test_runs_are_unprivileged_and_read_only(node):
    probe = "for d in / /tmp /opt/cmt /etc; do true >$d/x && echo $d; done 2>/dev/null; :"
    assert node.run("cmt-tools", ["sh", "-c", probe]).stdout == ""


def test_the_images_library_path_is_kept(node):
    result = node.run("cmt-tools", ["sh", "-c", "echo $LD_LIBRARY_PATH"])
    assert result.stdout == "/opt/cmt/lib/cmt:/app/lib\n"


@pytest.mark.parametrize("launcher", ["", "cmt run --", "cmt run --preload --"])
def test_injected_driver(node, launcher):
    assert f"{HOST_DRIVER} (from ld.so.cache)" in node.stage("cmt-tools", launcher.split() + COPY)


def test_compat_driver_first_in_the_cache(node):
    log = node.stage("cmt-tools", COPY, drivers=[COMPAT_DRIVER, HOST_DRIVER])
    assert f"{COMPAT_DRIVER} (from ld.so.cache)" in log


def test_compat_driver_on_the_library_path(node):
    log = node.stage("cmt-tools", ["cmt", "run", "--", *COPY], LD_LIBRARY_PATH="/compat:/app/lib")
    assert f"{COMPAT_DRIVER} (from LD_LIBRARY_PATH)" in log


def test_tuning_without_a_place_for_the_profile_still_runs_the_program(node):
    assert "running without tuning" in node.stage("cmt-tools", ["cmt", "tune", "--", *COPY])


def containers_of(pod, node, profiles):
    """Yields each container in the order of starting, and its options for Node.run."""
    folders = {v["name"]: profiles if "configMap" in v else node.volume() for v in pod["volumes"]}
    for container in pod["initContainers"] + pod["containers"]:
        volumes = [
            f"{folders[mount['name']]}:{mount['mountPath']}" + ":ro" * mount.get("readOnly", False)
            for mount in container["volumeMounts"]
        ]
        variables = {entry["name"]: entry["value"] for entry in container.get("env", [])}
        yield container, {"volumes": volumes, **variables}


def config_map(node, profile):
    """Laid out as the kubelet does it: each key is a link into a hidden folder."""
    folder = node.volume()
    (folder / "..data").mkdir()
    (folder / "node.txtpb").write_text(profile)
    output = ["--output", folder / "..data/node.pb"]
    succeed(tree.CMT, "profile", "import", folder / "node.txtpb", *output)
    (folder / "node.txtpb").unlink()
    (folder / "node.pb").symlink_to("..data/node.pb")
    return folder


def test_a_nodes_profile_reaches_an_unchanged_image(node):
    job = yaml.safe_load((CLUSTER / "node-job.yaml").read_text())["spec"]["template"]["spec"]
    logs = {}
    for container, options in containers_of(job, node, node.volume()):
        command = container["command"]
        if container["name"] == "check":  # On a busy machine, either verdict may come.
            command = ["sh", "-c", '"$@"; test $? != 2', "-", *command]
        logs[container["name"]] = node.run(container["image"], command, **options).stdout
    assert "Against /work/node.pb" in logs["check"]

    pod = yaml.safe_load((CLUSTER / "pod.yaml").read_text())["spec"]
    (init, init_options), (app, options) = containers_of(
        pod, node, config_map(node, logs["profile"])
    )
    node.run(init["image"], init["command"], **init_options)
    # The profile's rules may leave smaller copies to the driver.
    log = node.stage(app["image"], ["copies", "upload:134217728"], **options)
    assert "/etc/cmt/profiles/node.pb" in log
    launcher = ["/opt/cmt/bin/cmt", "run", "--", "copies", "upload:134217728"]
    node.stage(app["image"], launcher, volumes=options["volumes"])
