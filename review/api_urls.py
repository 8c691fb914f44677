from django.urls import path

from review.api import editing, queue, team

# A task's id may hold slashes, so every address that has one ends in a word of ours.
urlpatterns = [
    path("review/next", queue.NextView.as_view()),
    path("review/counts", queue.CountsView.as_view()),
    path("review/disputes", team.DisputesView.as_view()),
    path("review/policy", team.PolicyView.as_view()),
    path("review/progress", team.ProgressView.as_view()),
    path("review/<path:key>/task", queue.TaskView.as_view()),
    path("review/<path:key>/decision", queue.DecisionView.as_view()),
    path("review/<path:key>/lease", queue.LeaseView.as_view()),
    path("review/<path:key>/skip", queue.SkipView.as_view()),
    path("review/<path:key>/draft", editing.DraftView.as_view()),
    path("review/<path:key>/merge", editing.MergeView.as_view()),
    path("review/<path:key>/trial", editing.TrialView.as_view()),
    path("review/<path:key>/reviews", team.ReviewsView.as_view()),
    path("review/<path:key>/adjudication", team.AdjudicationView.as_view()),
]
