"""For an operator: read a logger's file, print what went wrong, and list what still needs a technician.

python examples/watch_sensors.py readings.csv
"""

import sys

from streamgl import Monitor
from streamgl.connectors import learn_from

monitor = Monitor()
for event in learn_from(monitor, sys.argv[1]):
    print(f"sample {event.n_samples}: {event.type}", *event.nodes)

for alarm in monitor.standing:
    print(f"alarm {alarm.id} still stands:", *alarm.nodes)
