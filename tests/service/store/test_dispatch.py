from concurrent.futures import ThreadPoolExecutor

from goldloop.store.dispatch import Bell

LONG = 600


def test_a_new_job_wakes_a_worker_that_has_no_redis(sqlite_site):
    project, bell = sqlite_site.project(6), Bell(sqlite_site.folder, "rounds")
    bell.wait(LONG)
    with ThreadPoolExecutor() as pool:
        woken = pool.submit(bell.wait, LONG)
        project.admin.post(project.path("/rounds"))
        assert woken.exception(LONG / 5) is None


def test_another_file_in_the_bells_place_is_left_alone(tmp_path):
    (bell := Bell(tmp_path, "rounds")).path.write_text("notes")
    for _ in range(2):
        bell.ring()
        bell.wait(LONG)
    assert bell.path.read_text() == "notes"
