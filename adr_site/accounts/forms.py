from django import forms
from django.contrib.auth.forms import BaseUserCreationForm, UsernameField

from adr_site.accounts.invitations import INVITED_ROLES
from adr_site.accounts.models import User
from adr_site.accounts.roles import Role

_ROLES = [(role, role) for role in Role.values]


class JoinForm(BaseUserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username"]
        field_classes = {"username": UsernameField}
        help_texts = {"username": "Colleagues see it on your work. Letters, digits and @.+-_ only."}


class InvitationForm(forms.Form):
    note = forms.CharField(label="Who is it for?", max_length=200, required=False)
    role = forms.ChoiceField(choices=[(role, role) for role in INVITED_ROLES])


class TokenForm(forms.Form):
    username = UsernameField(label="Account", max_length=150)
    role = forms.ChoiceField(choices=_ROLES, initial=Role.AGENT.value)


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=_ROLES)
