from datetime import timedelta

import httpx
import pytest
from axes.models import AccessAttempt
from django.db.models import F
from django.test import Client

from adr_site.accounts.links import create_sign_in_link
from adr_site.accounts.users import create_user

PASSWORD = "a long test password"
HERE, THERE = "192.0.2.1", "192.0.2.2"


@pytest.fixture
def admin(db, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return create_user("test-admin", "admin", PASSWORD)


def sign_in(password, address=HERE, name="test-admin"):
    return Client(REMOTE_ADDR=address).post("/sign-in/", {"username": name, "password": password})


def guess(times, address=HERE, name="test-admin"):
    return [sign_in("a wrong guess", address, name).status_code for _ in range(times)]


def pass_minutes(minutes):
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))


def test_after_ten_wrong_passwords_the_right_one_is_refused_too(admin):
    assert guess(10) == [200] * 9 + [429]
    refusal = sign_in(PASSWORD)
    assert (refusal.status_code, refusal["Retry-After"]) == (429, "900")
    assert b"Try again in 15 minutes" in refusal.content


def test_a_name_that_does_not_exist_is_answered_alike(admin):
    assert guess(10, name="nobody") == guess(10)


def test_other_addresses_and_other_names_are_not_held_up(admin):
    create_user("test-reviewer", "reviewer", PASSWORD)
    guess(10)
    assert sign_in(PASSWORD, THERE).status_code == 302
    assert sign_in(PASSWORD, name="test-reviewer").status_code == 302


def test_guessing_on_does_not_prolong_the_pause(admin):
    guess(10)
    pass_minutes(14)
    assert guess(3) == [429] * 3
    pass_minutes(2)
    assert sign_in(PASSWORD).status_code == 302


def test_a_link_lets_the_admin_in_during_the_pause(admin):
    guess(10)
    client = Client(REMOTE_ADDR=HERE)
    client.get(create_sign_in_link(admin, ""))
    assert client.get("/people/").status_code == 200


def test_signing_in_forgives_earlier_slips(admin):
    guess(9)
    sign_in(PASSWORD)
    assert guess(9) == [200] * 9


@pytest.mark.parametrize(
    ("first", "second"),
    [("2001:db8::1", "2001:db8::2"), (f"::ffff:{HERE}", HERE), ("unknown", "")],
)
def test_these_count_as_one_address(admin, first, second):
    guess(10, first)
    assert sign_in(PASSWORD, second).status_code == 429


def test_no_guess_is_stored(admin):
    guess(2)
    assert "wrong guess" not in str(list(AccessAttempt.objects.values()))
    assert AccessAttempt.objects.get().failures_since_start == 2


@pytest.mark.slow
@pytest.mark.parametrize(("proxies", "status"), [("127.0.0.1", 302), ("192.0.2.9", 429)])
def test_only_a_trusted_proxy_may_say_who_is_asking(start_server, proxies, status):
    create_user("test-admin", "admin", PASSWORD)
    server = start_server(FORWARDED_ALLOW_IPS=proxies, ADR_SIGN_IN_ATTEMPTS=2)

    def post(password, address):
        with httpx.Client(
            base_url=server.url, headers={"X-Forwarded-For": address}, timeout=60
        ) as visitor:
            token = visitor.get("/sign-in/").cookies["csrftoken"]
            form = {"username": "test-admin", "password": password, "csrfmiddlewaretoken": token}
            return visitor.post("/sign-in/", data=form).status_code

    assert [post("a wrong guess", HERE) for _ in range(2)] == [200, 429]
    assert post(PASSWORD, THERE) == status


def test_every_spelling_of_a_name_signs_in_and_shares_one_count(admin):
    assert sign_in(PASSWORD, name="Test-Admin").status_code == 302
    assert guess(5, name="TEST-ADMIN") + guess(5) == [200] * 9 + [429]
    assert sign_in(PASSWORD, name="Test-Admin").status_code == 429
