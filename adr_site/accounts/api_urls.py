from django.urls import path

from adr_site.accounts import api, people_api

urlpatterns = [
    path("me", api.MeView.as_view(), name="api-me"),
    path("people", people_api.PeopleView.as_view()),
    path("people/<int:user_id>", people_api.PersonView.as_view()),
    path("people/<int:user_id>/password-link", people_api.PasswordLinkView.as_view()),
    path("invitations", people_api.InvitationsView.as_view()),
    path("invitations/<int:invitation_id>", people_api.InvitationView.as_view()),
    path("tokens", people_api.TokensView.as_view()),
    path("tokens/<str:prefix>", people_api.TokenView.as_view()),
]
