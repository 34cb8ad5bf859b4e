"""The write-up that a request's design calls for."""

from farr.data.sources import Data
from farr.models.fit import Fit
from farr.publish.report.analysis.studies import studies_of
from farr.publish.report.parts.of_prediction import PredictionWriteUp
from farr.publish.report.parts.of_study import StudyWriteUp
from farr.publish.report.parts.write_up import WriteUp
from farr.publish.report.prediction.model import models_of
from farr.publish.report.questions import Request


def write_up_of(source: Data | Fit, request: Request) -> WriteUp:
    """For a request with one question."""
    if request.design == "prediction":
        return PredictionWriteUp(models_of(source, request)[0], request.title)
    return StudyWriteUp(studies_of(source, request)[0], document_title=request.title)
