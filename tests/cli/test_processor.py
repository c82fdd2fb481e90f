import pytest

from connectors.core.exceptions import InputError
from monitor.cli.processor import check_processor


def test_a_processor_without_avx2_is_told_what_to_install(tmp_path, monkeypatch):
    cpuinfo = tmp_path / "cpuinfo"
    for fine in ("flags\t: fpu avx avx2 bmi2 fma\n", "Features\t: fp asimd\n"):
        cpuinfo.write_text(f"processor\t: 0\n{fine}")
        check_processor(cpuinfo)
    cpuinfo.write_text("processor\t: 0\nflags\t: fpu sse4_2 avx\n")
    with pytest.raises(InputError, match=r"lacks AVX2.*pip install 'polars\[rtcompat\]'"):
        check_processor(cpuinfo)
    (tmp_path / "_polars_runtime_compat.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    check_processor(cpuinfo)
