"""Which function does each kind of job. Importing this loads torch."""

from collections.abc import Callable

from goldloop.jobs import Kind
from goldloop_workers.jobs.checks import checking, grading, learnability
from goldloop_workers.jobs.encoders import encoding, finetuning
from goldloop_workers.jobs.explore import bulk, generating, indexing, mapping, reclassing
from goldloop_workers.jobs.exports import packaging, packing, releasing, unpacking
from goldloop_workers.jobs.imports import importing
from goldloop_workers.jobs.removal import deleting, erasing, pruning
from goldloop_workers.jobs.rounds import playing, rescoring, retracing
from goldloop_workers.jobs.running import Run
from goldloop_workers.jobs.sources import certifying, judging, sourcing

BODIES: dict[str, Callable[[Run], None]] = {
    Kind.IMPORT: importing.import_file,
    Kind.ENCODE: encoding.encode_project,
    Kind.ASSIST: encoding.assist,
    Kind.ROUND: playing.play_round,
    Kind.RESCORE: rescoring.rescore_rounds,
    Kind.RETRACE: retracing.retrace,
    Kind.FINETUNE: finetuning.fine_tune_project,
    Kind.JUDGE: judging.judge_sources,
    Kind.RULES: sourcing.apply_rules,
    Kind.PREDICTIONS: sourcing.import_predictions,
    Kind.RELABEL: sourcing.relabel,
    Kind.CERTIFY: certifying.certify,
    Kind.INDEX: indexing.index_project,
    Kind.BULK: bulk.act,
    Kind.MAP: mapping.map_project,
    Kind.RECLASS: reclassing.reclass,
    Kind.CHECK: checking.check_project,
    Kind.GRADE: grading.give_grades,
    Kind.LEARNABILITY: learnability.try_to_learn,
    Kind.GENERATE: generating.generate,
    Kind.RELEASE: releasing.freeze,
    Kind.COMPARE: releasing.compare,
    Kind.PACK: packing.pack,
    Kind.DELETE: deleting.delete_project,
    Kind.ERASE: erasing.erase,
    Kind.UNPACK: unpacking.unpack,
    Kind.MODEL: packaging.package_model,
    Kind.PRUNE: pruning.prune,
}
