from rest_framework import serializers

from adr_site.api.base import Serializer
from runs.audit.labels.exporting import EXTENSIONS
from runs.audit.models import Choice, LabelSet


class LabelSetSerializer(serializers.ModelSerializer[LabelSet]):
    size = serializers.IntegerField(help_text="How many items it has.")
    is_sample = serializers.BooleanField()
    page = serializers.CharField(source="get_absolute_url")

    class Meta:
        model = LabelSet
        fields = [
            *("id", "name", "credit", "size", "is_sample", "seed", "population", "run_name"),
            *("judge", "created_at", "page"),
        ]


class LabelImportSerializer(Serializer):
    file = serializers.FileField()
    name = serializers.CharField(required=False, help_text="The set to make or add to.")
    credit = serializers.CharField(required=False, help_text="Who gave the labels; the licence.")
    update = serializers.BooleanField(  # type: ignore[assignment]
        default=False, help_text="Let the file change labels that the set has."
    )
    labellers = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The columns that each hold one person's labels.",
    )
    columns = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Each as `NAME=HEADER`."
    )
    encoding = serializers.CharField(required=False)
    delimiter = serializers.CharField(required=False)


class LabelExportSerializer(Serializer):
    extension = serializers.ChoiceField([name[1:] for name in EXTENSIONS], default="jsonl")


class JudgeChoiceSerializer(Serializer):
    judge = serializers.CharField(default="", allow_blank=True)


class LabelChoiceSerializer(Serializer):
    label = serializers.ChoiceField(Choice.choices)  # type: ignore[assignment]


class BlindItemSerializer(Serializer):
    number = serializers.IntegerField()
    question = serializers.CharField()
    answer = serializers.CharField()
    criterion = serializers.CharField()
    label = serializers.ChoiceField(Choice.choices, allow_null=True, help_text="Your own.")  # type: ignore[assignment]


class AgreementFigureSerializer(Serializer):
    value = serializers.FloatField()
    interval = serializers.ListField(
        child=serializers.FloatField(), allow_null=True, help_text="95%, as [low, high]."
    )
    count = serializers.IntegerField()


class VerdictAgreementSerializer(Serializer):
    count = serializers.IntegerField()
    agreed = serializers.IntegerField()
    kappa = AgreementFigureSerializer(allow_null=True)
    macro_f1 = AgreementFigureSerializer(allow_null=True)


class JudgeScoreSerializer(Serializer):
    judge = serializers.CharField()
    prompt_version = serializers.CharField()
    is_offline = serializers.BooleanField()
    agreement = VerdictAgreementSerializer()
    lenient = serializers.IntegerField(help_text="Errors that raise the reward.")
    strict = serializers.IntegerField(help_text="Errors that lower it.")
    failed = serializers.IntegerField(help_text="Left out of the figures.")
    not_judged = serializers.IntegerField(help_text="Left out of the figures.")
    failure = serializers.CharField(help_text="Why it failed on one item.")


class LabellerPairSerializer(Serializer):
    first = serializers.CharField()
    second = serializers.CharField()
    agreement = VerdictAgreementSerializer()


class AgreementReportSerializer(Serializer):
    name = serializers.CharField()
    credit = serializers.CharField()
    items = serializers.IntegerField()
    settled = serializers.IntegerField(help_text="Items on which the labellers have a majority.")
    met = serializers.IntegerField(help_text="Those of them that it says are met.")
    unsettled = serializers.IntegerField(help_text="Items with labels but no majority.")
    judges = JudgeScoreSerializer(many=True)
    labeller_pairs = LabellerPairSerializer(many=True)
    pairs_left_out = serializers.IntegerField()


class GivenLabelSerializer(LabelChoiceSerializer):
    labeller = serializers.CharField()


class JudgeDisagreementSerializer(Serializer):
    number = serializers.IntegerField()
    question = serializers.CharField()
    answer = serializers.CharField()
    criterion = serializers.CharField()
    is_penalty = serializers.BooleanField()
    judge = serializers.CharField()
    prompt_version = serializers.CharField()
    met = serializers.BooleanField(help_text="The judge's verdict.")
    reasoning = serializers.CharField()
    error = serializers.ChoiceField(["lenient", "strict"])
    labels = GivenLabelSerializer(many=True)
    episode = serializers.CharField(allow_null=True, help_text="Its page.")
