"""Which function does each kind of job. Importing this loads torch."""

from collections.abc import Callable

from goldloop.jobs import Kind
from goldloop_workers.jobs import (
    bulk,
    certifying,
    checking,
    encoding,
    finetuning,
    generating,
    grading,
    importing,
    indexing,
    judging,
    learnability,
    mapping,
    packaging,
    packing,
    pruning,
    reclassing,
    releasing,
    rescoring,
    rounds,
    sourcing,
    unpacking,
)
from goldloop_workers.jobs.running import Run

BODIES: dict[str, Callable[[Run], None]] = {
    Kind.IMPORT: importing.import_file,
    Kind.ENCODE: encoding.encode_project,
    Kind.ASSIST: encoding.assist,
    Kind.ROUND: rounds.play_round,
    Kind.RESCORE: rescoring.rescore_rounds,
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
    Kind.UNPACK: unpacking.unpack,
    Kind.MODEL: packaging.package_model,
    Kind.PRUNE: pruning.prune,
}
