import pytest

from tests.support import ROOT, python, save


def doctor(*arguments, expect, shadows=None):
    """The command, with some modules replaced by broken ones."""
    for module, source in (shadows or {}).items():
        save(f"shadows/{module}/__init__.py", source)
    return python("-m", "pi_runtime.doctor", *arguments, expect=expect, env={"PYTHONPATH": f"shadows:{ROOT}"})


def test_a_healthy_installation_passes(tiny_model):
    output = doctor(tiny_model, expect=0)
    assert "ok      delegation: all ops run in XNNPACK (partitions: 1)" in output
    assert "throttling: could not be read" in output


@pytest.mark.parametrize(
    ("module", "source", "fix"),
    [
        ("cv2", "raise ImportError('libGL.so.1')", 'pip install ".[pi]"'),
        ("ai_edge_litert", "import os; os.abort()", "pip install ai-edge-litert"),
        ("picamera2", "raise ValueError('numpy.dtype size changed')", "pip uninstall -y numpy"),
    ],
)
def test_each_broken_library_gets_its_fix(module, source, fix):
    assert fix in doctor(expect=1, shadows={module: source})


def test_device_problems_get_their_fixes(sysfs, vcgencmd):
    sysfs("class/hwmon/hwmon1", name="ina219", shunt_resistor=10000)
    vcgencmd(get_throttled="throttled=0x50005\n")
    output = doctor(save("model.tflite", "junk"), expect=1)
    assert all(text in output for text in ("echo 100000", "5.1 V, 3 A supply", "not a TFLite model"))


def test_a_shunt_that_truly_is_the_drivers_default_passes_once_it_is_stated(sysfs):
    sysfs(
        "class/hwmon/hwmon1", name="ina226", shunt_resistor=10000, curr1_input=600, in1_input=5000, power1_input=3000000
    )
    assert "reads 3.00 W" in doctor("--shunt-ohms", "0.01", expect=0)


@pytest.mark.parametrize("command", [["ld_keras", "evaluate", "indoor", "--data", "simulator"], ["export"]])
def test_with_only_the_runtime_the_training_commands_give_help_and_say_what_to_install(command):
    for module in ("pydantic", "h5py", "tensorflow", "keras", "filelock", "scipy"):
        save(f"shadows/{module}.py", f"raise ModuleNotFoundError('No module named {module}')")
    environment = {"PYTHONPATH": f"shadows:{ROOT}"}
    assert "usage:" in python("-m", command[0], "--help", env=environment)
    assert '".[train]"' in python("-m", *command, expect=1, env=environment)
