"""For colcon. pip builds from pyproject.toml at the root."""

from glob import glob

from setuptools import find_packages, setup

DATA = glob("data/**/*.*", root_dir="bathypod", recursive=True)  # noqa: PTH207

setup(
    name="bathypod",
    version="0.1.0",
    packages=find_packages(),
    package_data={"bathypod": ["py.typed", "recording/report/*.html", *DATA]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/bathypod"]),
        ("share/bathypod", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["bathypod = bathypod.cli.main:main"]},
)
