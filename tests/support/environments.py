"""Other frameworks, each installed in an environment of its own under build/integrations/."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests import ROOT

INSTALLED = ROOT / "build" / "integrations"
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def python_with(name, *requirements):
    python = INSTALLED / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", INSTALLED / name], check=True)
    uv = shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent)
    install = [uv, "pip", "install", "--python", python] if uv else [python, "-m", "pip", "install"]
    subprocess.run([*install, "--quiet", *requirements], check=True)
    return python
