from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from adr_site.accounts import api, people_api, people_views, views

_PERSON = "people/<int:user_id>"

api_routes = [
    path("me", api.MeView.as_view(), name="api-me"),
    path("people", people_api.PeopleView.as_view()),
    path("people/<int:user_id>", people_api.PersonView.as_view()),
    path("people/<int:user_id>/password-link", people_api.PasswordLinkView.as_view()),
    path("invitations", people_api.InvitationsView.as_view()),
    path("invitations/<int:invitation_id>", people_api.InvitationView.as_view()),
    path("tokens", people_api.TokensView.as_view()),
    path("tokens/<str:prefix>", people_api.TokenView.as_view()),
]

urlpatterns = [
    path("api/v1/", include(api_routes)),
    path("sign-in/", LoginView.as_view(template_name="accounts/sign_in.html"), name="sign-in"),
    path("sign-in/<str:secret>/", views.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("account/", views.account, name="account"),
    path("join/<str:secret>/", views.join, name="invitation"),
    path("password/<str:secret>/", views.password_by_link, name="password-link"),
    path("people/", people_views.people_page, name="people"),
    path("people/invite/", people_views.invite, name="people-invite"),
    path("people/withdraw/<int:invitation_id>/", people_views.withdraw, name="people-withdraw"),
    path("people/tokens/", people_views.create_token, name="people-token"),
    path("people/tokens/<str:prefix>/revoke/", people_views.revoke_token, name="people-revoke"),
    path(f"{_PERSON}/role/", people_views.set_role, name="people-role"),
    path(
        f"{_PERSON}/deactivate/",
        people_views.set_active,
        {"is_active": False},
        name="people-deactivate",
    ),
    path(
        f"{_PERSON}/reactivate/",
        people_views.set_active,
        {"is_active": True},
        name="people-reactivate",
    ),
    path(f"{_PERSON}/password-link/", people_views.password_link, name="people-password-link"),
]
