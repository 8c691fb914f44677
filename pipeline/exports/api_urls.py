from django.urls import path

from pipeline.exports import screening_api, upload_api

_UPLOAD = "uploads/<uuid:upload_id>"
_SCREENING = "screenings/<int:import_id>"

urlpatterns = [
    path("uploads", upload_api.UploadListView.as_view(), name="api-uploads"),
    path(_UPLOAD, upload_api.UploadView.as_view()),
    path(f"{_UPLOAD}/files/<int:index>", upload_api.PieceView.as_view()),
    path(f"{_UPLOAD}/job", upload_api.ReadingView.as_view()),
    path("screenings", screening_api.ScreeningListView.as_view()),
    path(_SCREENING, screening_api.ScreeningView.as_view(), name="api-screening"),
    path(f"{_SCREENING}/candidates", screening_api.CandidateListView.as_view()),
    path(f"{_SCREENING}/drops", screening_api.DropView.as_view()),
    path(f"{_SCREENING}/restores", screening_api.RestoreView.as_view()),
    path(f"{_SCREENING}/share", screening_api.ShareView.as_view()),
]
