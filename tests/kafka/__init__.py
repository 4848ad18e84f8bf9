import pytest

pytest.register_assert_rewrite("tests.kafka.rig", "tests.support.messages")
