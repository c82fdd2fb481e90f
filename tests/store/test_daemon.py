import shutil

from connectors.core.times import DAY, now
from monitor.store.reader import StoreReader
from tests.store.disks import small_disk
from tests.store.site import Site
from tests.support.programs import grangerd, wait_for
from tests.support.stores import walks


def test_the_daemon_reports_a_full_disk_resumes_unaided_and_refuses_a_twin(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    site, data = Site(tmp_path, disk / "state"), walks(1000, 100, now() - DAY)
    site.write(data, slice(10))
    with small_disk(disk) as filled, site.daemon() as process:
        wait_for(lambda: site.metric("readings_total") == 10_000)
        with filled(process.pid):
            site.write(data, slice(10, None))
            wait_for(lambda: b"cannot write to the store" in site.get("/-/healthy").body)
            assert not site.get("/-/healthy").ok and site.metric("readings_total") < len(data)
        wait_for(lambda: site.metric("readings_total") == len(data) and site.get("/-/healthy").ok, 120)
        assert sorted(StoreReader(disk / "state").read().value) == sorted(data.value)

        twin = grangerd("run", "--config", site.config)
        assert twin.returncode == 2 and f"in use by another grangerd (process {process.pid})" in twin.stderr
        assert grangerd("export", "--config", site.config).stdout.count("\n") == len(data) + 1
    assert "Traceback" not in site.log.read_text()


def test_the_daemon_goes_on_when_its_folder_is_deleted_and_says_so(tmp_path):
    site, data = Site(tmp_path), walks(5, 40, now() - DAY)
    site.write(data, slice(20))
    with site.daemon():
        wait_for(lambda: site.metric("readings_total") == 100)
        (tmp_path / "state").rename(tmp_path / "gone")
        shutil.rmtree(tmp_path / "gone", ignore_errors=True)
        site.write(data, slice(20, None))
        wait_for(lambda: site.metric("readings_total") == 200 and site.metric("store_damaged_total"))
    assert sorted(StoreReader(tmp_path / "state").read().value) == sorted(data.value)
    assert "was deleted while the daemon ran" in site.log.read_text()
