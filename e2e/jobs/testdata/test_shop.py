"""A suite that knows nothing of the broker, with one browser for all its tests."""

import os

import pytest
from selenium import webdriver

SITE = os.environ["SITE"]


@pytest.fixture(scope="session")
def driver():
    with webdriver.Chrome() as started:
        yield started


def test_pays(driver):
    driver.get(SITE + "/red")
    status = driver.execute_script("console.log('inside-pays'); return fetch('/broken').then(r => r.status)")
    assert status == 200


def test_browses(driver):
    driver.get(SITE + "/lime")
    driver.execute_script("console.log('inside-browses')")
    assert driver.current_url.endswith("/lime")


@pytest.mark.skip(reason="no stock today")
def test_orders():
    raise AssertionError
