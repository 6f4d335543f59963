from bathypod.trials.source import source_hash


def test_the_source_hash_changes_with_what_a_module_imports_however_indirectly(tmp_path):
    def key(version, **changes):
        files = {
            "top": "from bathypod.middle import (\n    force,\n)\n",
            "middle": "from bathypod import bottom\n",
            "bottom": "GRAVITY = 9.81\n",
            "unrelated": "",
        }
        (tmp_path / version / "bathypod").mkdir(parents=True)
        for name, text in (files | changes).items():
            (tmp_path / version / "bathypod" / f"{name}.py").write_text(text)
        return source_hash("bathypod.top", tmp_path / version)

    assert key("first") == key("second", unrelated="x = 1") != key("third", bottom="GRAVITY = 1.62\n")
