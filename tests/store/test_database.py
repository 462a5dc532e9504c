"""Opening the database: where it is, its version, and its failures."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from chessdiff import SettingError, StoreError
from chessdiff.attempts.store import Store
from chessdiff.attempts.store.database import VERSION_TABLE, Database
from chessdiff.attempts.store.tables import metadata
from tests.support import ROOT


def test_the_migrations_make_the_tables_that_the_code_uses(store):
    with store.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_stores_that_open_together_get_one_set_of_tables_and_one_key(database):
    def key(_):
        with Store(database) as store:
            return store.access_key()

    with ThreadPoolExecutor(4) as pool:
        [only] = set(pool.map(key, range(4)))
    assert len(only) >= 32


def test_a_newer_database_is_refused(store, database):
    with store.database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '2'")
    with Store(database) as again, pytest.raises(StoreError, match=r"has version 2.*upgrade chessdiff"):
        again.next_set("Ann")


def test_another_programs_file_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE recipes (name)")
    (tmp_path / "notes.txt").write_text("no database " * 20)
    for name, cause in {"other.db": "another program's", "notes.txt": "not a database"}.items():
        before = (tmp_path / name).read_bytes()
        with Store(tmp_path / name) as store, pytest.raises(StoreError, match=cause):
            store.next_set("Ann")
        assert (tmp_path / name).read_bytes() == before


def test_the_default_is_a_private_file_in_the_data_folder_made_at_first_use(tmp_path, monkeypatch):
    monkeypatch.delenv("CHESSDIFF_DATABASE")
    monkeypatch.setattr("platformdirs.user_data_path", lambda name, **_: tmp_path / name)
    with Store() as store:
        assert store.database.file == tmp_path / "chessdiff/store.sqlite" and not any(tmp_path.iterdir())
        with store.database.reading() as connection:
            assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # each commit is synced
        assert store.database.file.stat().st_mode & 0o777 == 0o600
    assert Database(f"sqlite:///{tmp_path}/a.db").file == tmp_path / "a.db"


@pytest.mark.parametrize("url", ["sqlite://", "mysql://localhost/chess", "postgresql://localhost:port/chess"])
def test_a_url_that_cannot_hold_a_store_is_refused(url):
    with pytest.raises(SettingError, match="give a file's path, or a URL"):
        Store(url)


def test_a_failure_to_connect_names_the_database_without_its_password(postgresql):
    url = postgresql.url("absent").replace("tests@", "tests:hunter2@")
    with Store(url) as store, pytest.raises(StoreError, match='"absent" does not exist') as failure:
        store.next_set("Ann")
    assert "hunter2" not in str(failure.value)


def test_the_guides_python_runs(tmp_path, monkeypatch, capsys):
    [code] = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/store.md").read_text(encoding="utf-8"), re.DOTALL
    )
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert (
        "status='first'" in capsys.readouterr().out and "Ann" in (tmp_path / "club/players.csv").read_text()
    )
