from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

_SERVER_ERROR = "Something went wrong on the server. Its log has the cause."


def error_page(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if _wants_json(request):
        return _json_error(status, message)
    context = {"title": HTTPStatus(status).phrase.capitalize(), "message": message}
    return render(request, "error.html", context, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 400, "The request was malformed or too large.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 404, "There is nothing at this address.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = (
        "This form is out of date, or came from another address. Go back, reload and try again. "
        "Behind a proxy, ADR_PUBLIC_URL must be the address that the browser shows."
    )
    return error_page(request, 403, message)


def server_error(request: HttpRequest) -> HttpResponse:
    if _wants_json(request):
        return _json_error(500, _SERVER_ERROR)
    # Without the request, so that a broken database cannot break this page too.
    page = render_to_string("error.html", {"title": "Server error", "message": _SERVER_ERROR})
    return HttpResponse(page, status=500)


def _wants_json(request: HttpRequest) -> bool:
    return request.path.startswith(("/api/v1/", "/v1/")) or "X-API-Key" in request.headers


def _json_error(status: int, message: str) -> JsonResponse:
    code = HTTPStatus(status).name.lower()
    return JsonResponse({"detail": message, "code": code}, status=status)
