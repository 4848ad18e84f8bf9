"""A real Spark on loopback: a driver, and two executors that are processes of their own."""

import contextlib
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import psutil

from tests.support.prerequisites import class_path, unavailable

POM = Path(__file__).with_name("pom.xml")
# Spark brings the others itself.
KAFKA_JARS = ("spark-sql-kafka", "spark-token-provider-kafka", "kafka-clients", "commons-pool2")
QUICK_START = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
EXECUTORS = 2


def require_spark():
    if find_spec("pyspark") is None:
        unavailable('PySpark is not installed; it comes with pip install ".[spark]"')
    if missing := [tool for tool in ("java", "mvn") if shutil.which(tool) is None]:
        unavailable(f"the Spark tests need Java 17 and Maven; not found: {', '.join(missing)}")


@contextlib.contextmanager
def running_spark(folder, java_options=QUICK_START):
    """A session whose files all lie in `folder`. Its processes end with the block."""
    require_spark()
    import pyspark
    from pyspark.sql import SparkSession

    # Workers write under SPARK_HOME, so they get one of their own, with Kafka's jars beside Spark's.
    installed, home = Path(pyspark.__file__).parent, Path(folder) / "home"
    (home / "jars").mkdir(parents=True)
    for part in ("bin", "python"):
        (home / part).symlink_to(installed / part)
    fetched = map(Path, class_path(POM, f"-Dspark.version={pyspark.__version__}").split(os.pathsep))
    for jar in [
        *(installed / "jars").iterdir(),
        *(jar for jar in fetched if jar.name.startswith(KAFKA_JARS)),
    ]:
        (home / "jars" / jar.name).symlink_to(jar)
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(home / "local"),
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.master": f"local-cluster[{EXECUTORS},1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": java_options,
        "spark.executor.extraJavaOptions": java_options,
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": str(EXECUTORS),
        "spark.locality.wait": "0",
        "spark.sql.shuffle.partitions": str(EXECUTORS),
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        # A killed executor's shuffle files are gone for good, so there is no use in waiting for them.
        "spark.shuffle.io.maxRetries": "0",
    }
    with mock.patch.dict(os.environ, environment):
        session = SparkSession.builder.config(map=settings).getOrCreate()
    driver = session.sparkContext._gateway.proc
    try:
        yield session
    finally:
        session.stop()
        driver.stdin.close()  # PySpark's sign for the driver's JVM to exit
        driver.wait()


def executor_ids(session):
    """The process ids of the executors, which are children of this session's driver."""
    found = []
    for child in psutil.Process(session.sparkContext._gateway.proc.pid).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if "--executor-id" in child.cmdline():
                found.append(child.pid)
    return found
