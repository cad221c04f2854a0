"""First tables"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

WIDE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "projects",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("modality", sa.Text(), nullable=True),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("guidelines", sa.Text(), nullable=False),
        sa.Column("version", WIDE, nullable=False),
        sa.Column("last_class_id", WIDE, nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("budget", WIDE, nullable=True),
        sa.Column("answer_price", WIDE, nullable=False),
        sa.Column("review_price", WIDE, nullable=False),
        sa.Column("price_per", sa.Text(), nullable=False),
        sa.Column("next_price", WIDE, nullable=False),
        sa.Column("spent", WIDE, nullable=False),
        sa.Column("spent_on_review", WIDE, nullable=False),
        sa.Column("spent_on_testing", WIDE, nullable=False),
        sa.Column("reserved", WIDE, nullable=False),
        sa.Column("milliseconds", WIDE, nullable=False),
        sa.Column("target", sa.Double(), nullable=True),
        sa.Column("look", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("none_class", sa.Text(), nullable=True),
        sa.Column("auto_rounds", sa.Boolean(), nullable=False),
        sa.Column("batch", WIDE, nullable=True),
        sa.Column("strategy", sa.Text(), nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
        sa.Column("cascade", sa.Boolean(), nullable=False),
        sa.Column("encoders", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("active_encoders", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("tuned", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("lease_seconds", WIDE, nullable=False),
        sa.Column("changes", WIDE, nullable=False),
        sa.Column("opinions", WIDE, nullable=False),
        sa.Column("routing", sa.Boolean(), nullable=True),
        sa.Column("check_share", sa.Double(), nullable=False),
        sa.Column("pass_mark", sa.Double(), nullable=True),
        sa.Column("unjudged", WIDE, nullable=False),
        sa.Column("team_agreement", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("test_size", WIDE, nullable=False),
        sa.Column("test_share", sa.Double(), nullable=False),
        sa.Column("test_credit", sa.Double(), nullable=False),
        sa.Column("test_goal", WIDE, nullable=True),
        sa.Column("test_money", WIDE, nullable=False),
        sa.Column("audit_money", WIDE, nullable=False),
        sa.Column("unsealed", sa.Boolean(), nullable=False),
        sa.Column("test_supplied", sa.Boolean(), nullable=False),
        sa.Column("embedding_width", WIDE, nullable=False),
        sa.Column("last_item_id", WIDE, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_projects")),
        sa.UniqueConstraint("name", name=op.f("uq_projects_name")),
    )
    op.create_table(
        "receipts",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("status", WIDE, nullable=True),
        sa.Column("reply", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_receipts")),
    )
    with op.batch_alter_table("receipts", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_receipts_created_at"), ["created_at"], unique=False)

    op.create_table(
        "sign_ins",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sign_ins")),
    )
    with op.batch_alter_table("sign_ins", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_sign_ins_created_at"), ["created_at"], unique=False)
        batch_op.create_index(batch_op.f("ix_sign_ins_name"), ["name"], unique=False)

    op.create_table(
        "stale_items",
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("changes", WIDE, nullable=False),
        sa.PrimaryKeyConstraint("project_id", "item_id", name=op.f("pk_stale_items")),
    )
    op.create_table(
        "users",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("admin", sa.Boolean(), nullable=False),
        sa.Column("creates_projects", sa.Boolean(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("inviter_id", WIDE, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["inviter_id"], ["users.id"], name=op.f("fk_users_inviter_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_users")),
        sa.UniqueConstraint("name", name=op.f("uq_users_name")),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("fault", sa.Text(), nullable=True),
        sa.Column("heartbeat_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_workers")),
    )
    op.create_table(
        "atlases",
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("vectors", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("draft", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("drawn_at", sa.Double(), nullable=True),
        sa.Column("drawn_from", WIDE, nullable=False),
        sa.Column("points", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("clusters", sa.JSON(none_as_null=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_atlases_project_id")
        ),
        sa.PrimaryKeyConstraint("project_id", name=op.f("pk_atlases")),
    )
    op.create_table(
        "checkups",
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("outcome", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_checkups_project_id")
        ),
        sa.PrimaryKeyConstraint("project_id", "name", name=op.f("pk_checkups")),
    )
    op.create_table(
        "classes",
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("id", WIDE, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("examples", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("slots", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("position", WIDE, nullable=False),
        sa.Column("parent_id", WIDE, nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("since", WIDE, nullable=False),
        sa.Column("former_names", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("heir_id", WIDE, nullable=True),
        sa.Column("was_split", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_classes_project_id")
        ),
        sa.PrimaryKeyConstraint("project_id", "id", name=op.f("pk_classes")),
    )
    op.create_table(
        "disclosures",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_disclosures_project_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_disclosures_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_disclosures")),
    )
    with op.batch_alter_table("disclosures", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_disclosures_project_id"), ["project_id"], unique=False)

    op.create_table(
        "findings",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("suggested", sa.Text(), nullable=True),
        sa.Column("size", WIDE, nullable=False),
        sa.Column("fix", sa.Text(), nullable=True),
        sa.Column("dismissed", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_findings_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_findings")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("findings", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_findings_project_id_kind_score"),
            ["project_id", "kind", "score"],
            unique=False,
        )

    op.create_table(
        "imports",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("options", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("published", sa.Boolean(), nullable=False),
        sa.Column("counts", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("repeats_test", sa.Boolean(), nullable=False),
        sa.Column("generated", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("sources", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("test_rate", sa.Double(), nullable=False),
        sa.Column("columns", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_imports_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_imports")),
    )
    with op.batch_alter_table("imports", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_imports_project_id"), ["project_id"], unique=False)

    op.create_table(
        "jobs",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("arguments", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempt", WIDE, nullable=False),
        sa.Column("crashes", WIDE, nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("heartbeat_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_jobs_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
    )
    with op.batch_alter_table("jobs", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_jobs_project_id_kind_id"), ["project_id", "kind", "id"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_jobs_state_queue"), ["state", "queue"], unique=False)

    op.create_table(
        "members",
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_members_project_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_members_user_id")),
        sa.PrimaryKeyConstraint("project_id", "user_id", name=op.f("pk_members")),
    )
    op.create_table(
        "periods",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
        sa.Column("sums", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_periods_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_periods")),
    )
    with op.batch_alter_table("periods", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_periods_project_id"), ["project_id"], unique=False)

    op.create_table(
        "releases",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("contents", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("state", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("card", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_releases_project_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_releases_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_releases")),
        sa.UniqueConstraint("project_id", "name", name=op.f("uq_releases_project_id_name")),
    )
    op.create_table(
        "revisions",
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("version", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=True),
        sa.Column("changes", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("recalled", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("sent_back", WIDE, nullable=False),
        sa.Column("reached", WIDE, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_revisions_project_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_revisions_user_id")),
        sa.PrimaryKeyConstraint("project_id", "version", name=op.f("pk_revisions")),
    )
    op.create_table(
        "segments",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("last_item_id", WIDE, nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_segments_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_segments")),
    )
    with op.batch_alter_table("segments", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_segments_project_id"), ["project_id"], unique=False)

    op.create_table(
        "sources",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("annotator", sa.Boolean(), nullable=False),
        sa.Column("set_aside", sa.Boolean(), nullable=False),
        sa.Column("accuracy", sa.Double(), nullable=True),
        sa.Column("record", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("rule", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("last_item_id", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=True),
        sa.Column("answer_price", WIDE, nullable=True),
        sa.Column("hourly_price", WIDE, nullable=True),
        sa.Column("review_price", WIDE, nullable=True),
        sa.Column("quota", WIDE, nullable=True),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("paid_until", sa.Double(), nullable=False),
        sa.Column("practice", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("practised", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_sources_project_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_sources_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sources")),
        sa.UniqueConstraint("project_id", "user_id", name=op.f("uq_sources_project_id_user_id")),
    )
    op.create_table(
        "streams",
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("share", sa.Double(), nullable=False),
        sa.Column("per_day", WIDE, nullable=True),
        sa.Column("total", WIDE, nullable=True),
        sa.Column("minutes", WIDE, nullable=False),
        sa.Column("seen", WIDE, nullable=False),
        sa.Column("kept", WIDE, nullable=False),
        sa.Column("day", WIDE, nullable=False),
        sa.Column("seen_today", WIDE, nullable=False),
        sa.Column("kept_today", WIDE, nullable=False),
        sa.Column("seen_before", WIDE, nullable=False),
        sa.Column("credit", sa.Double(), nullable=False),
        sa.Column("scores", sa.LargeBinary(), nullable=False),
        sa.Column("imported_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_streams_project_id")
        ),
        sa.PrimaryKeyConstraint("project_id", name=op.f("pk_streams")),
    )
    op.create_table(
        "tokens",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("user_id", WIDE, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_tokens_user_id")),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_tokens")),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("events", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("last_round", WIDE, nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_webhooks_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhooks")),
    )
    with op.batch_alter_table("webhooks", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_webhooks_project_id"), ["project_id"], unique=False)

    op.create_table(
        "arrivals",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("waiting", sa.Boolean(), nullable=False),
        sa.Column("fields", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("image", sa.LargeBinary(), nullable=True),
        sa.Column("job_id", WIDE, nullable=True),
        sa.Column("failures", WIDE, nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_arrivals_job_id")),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_arrivals_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_arrivals")),
        sa.UniqueConstraint(
            "project_id", "fingerprint", name=op.f("uq_arrivals_project_id_fingerprint")
        ),
        sa.UniqueConstraint("project_id", "key", name=op.f("uq_arrivals_project_id_key")),
    )
    with op.batch_alter_table("arrivals", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_arrivals_project_id_waiting"), ["project_id", "waiting"], unique=False
        )

    op.create_table(
        "certifications",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("attempt", WIDE, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("error_rate", sa.Double(), nullable=False),
        sa.Column("pool", WIDE, nullable=False),
        sa.Column("labels", WIDE, nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("outcome", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("source_id", WIDE, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_certifications_project_id")
        ),
        sa.ForeignKeyConstraint(
            ["source_id"], ["sources.id"], name=op.f("fk_certifications_source_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_certifications")),
    )
    with op.batch_alter_table("certifications", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_certifications_project_id"), ["project_id"], unique=False
        )

    op.create_table(
        "deliveries",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("webhook_id", WIDE, nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("attempts", WIDE, nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["webhook_id"], ["webhooks.id"], name=op.f("fk_deliveries_webhook_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deliveries")),
        sa.UniqueConstraint(
            "webhook_id", "event", "key", name=op.f("uq_deliveries_webhook_id_event_key")
        ),
    )
    with op.batch_alter_table("deliveries", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_deliveries_due_at"), ["due_at"], unique=False)

    op.create_table(
        "features",
        sa.Column("import_id", WIDE, nullable=False),
        sa.Column("encoder", sa.Text(), nullable=False),
        sa.Column("revision", sa.Text(), nullable=False),
        sa.Column("shards", WIDE, nullable=False),
        sa.Column("last_item_id", WIDE, nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["import_id"], ["imports.id"], name=op.f("fk_features_import_id")),
        sa.PrimaryKeyConstraint("import_id", "encoder", name=op.f("pk_features")),
    )
    op.create_table(
        "rounds",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("job_id", WIDE, nullable=False),
        sa.Column("number", WIDE, nullable=False),
        sa.Column("automatic", sa.Boolean(), nullable=False),
        sa.Column("strategy", sa.Text(), nullable=False),
        sa.Column("head", sa.Text(), nullable=False),
        sa.Column("seed", WIDE, nullable=False),
        sa.Column("size", WIDE, nullable=False),
        sa.Column("queued", WIDE, nullable=False),
        sa.Column("labels", WIDE, nullable=False),
        sa.Column("gold", WIDE, nullable=False),
        sa.Column("spending", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("reference", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("inputs", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("model", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("seconds", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("predictions", sa.LargeBinary(), nullable=True),
        sa.Column("slot_predictions", sa.LargeBinary(), nullable=True),
        sa.Column("groups", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("findings", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("tested", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_rounds_job_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_rounds_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rounds")),
        sa.UniqueConstraint("job_id", name=op.f("uq_rounds_job_id")),
        sa.UniqueConstraint("project_id", "number", name=op.f("uq_rounds_project_id_number")),
    )
    op.create_table(
        "items",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("import_id", WIDE, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("drawn", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("position", sa.Double(), nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("round_id", WIDE, nullable=True),
        sa.Column("suggestions", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("route", WIDE, nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("predicate", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("context", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("extra", sa.JSON(none_as_null=True), nullable=True),
        sa.ForeignKeyConstraint(["import_id"], ["imports.id"], name=op.f("fk_items_import_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_items_project_id")),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"], name=op.f("fk_items_round_id")),
        sa.ForeignKeyConstraint(["route"], ["sources.id"], name=op.f("fk_items_route")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_items")),
        sa.UniqueConstraint("project_id", "key", name=op.f("uq_items_project_id_key")),
    )
    with op.batch_alter_table("items", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_items_import_id"), ["import_id"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_items_project_id_split_drawn"),
            ["project_id", "split", "drawn"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_items_project_id_state_split_rank"),
            ["project_id", "state", "split", "rank"],
            unique=False,
        )

    op.create_table(
        "assignments",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("price", WIDE, nullable=False),
        sa.Column("reserved", WIDE, nullable=False),
        sa.Column("reserved_for_review", WIDE, nullable=False),
        sa.Column("shown", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("errand", sa.Text(), nullable=False),
        sa.Column("hourly_price", WIDE, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_assignments_item_id")),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_assignments_project_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_assignments_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_assignments")),
    )
    with op.batch_alter_table("assignments", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_assignments_item_id"), ["item_id"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_assignments_project_id_user_id_id"),
            ["project_id", "user_id", "id"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_assignments_state_project_id_expires_at_user_id"),
            ["state", "project_id", "expires_at", "user_id"],
            unique=False,
        )

    op.create_table(
        "attributes",
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_attributes_item_id")),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_attributes_project_id")
        ),
        sa.PrimaryKeyConstraint("item_id", "name", "value", name=op.f("pk_attributes")),
    )
    with op.batch_alter_table("attributes", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_attributes_project_id_name_value_item_id"),
            ["project_id", "name", "value", "item_id"],
            unique=False,
        )

    op.create_table(
        "audit_items",
        sa.Column("certification_id", WIDE, nullable=False),
        sa.Column("place", WIDE, nullable=False),
        sa.Column("item_id", WIDE, nullable=False),
        sa.ForeignKeyConstraint(
            ["certification_id"],
            ["certifications.id"],
            name=op.f("fk_audit_items_certification_id"),
        ),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_audit_items_item_id")),
        sa.PrimaryKeyConstraint("certification_id", "place", name=op.f("pk_audit_items")),
    )
    with op.batch_alter_table("audit_items", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_audit_items_item_id"), ["item_id"], unique=False)

    op.create_table(
        "exclusions",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=False),
        sa.Column("restored", sa.Boolean(), nullable=False),
        sa.Column("gold", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_exclusions_item_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_exclusions_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_exclusions")),
    )
    with op.batch_alter_table("exclusions", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_exclusions_item_id"), ["item_id"], unique=False)

    op.create_table(
        "finding_items",
        sa.Column("finding_id", WIDE, nullable=False),
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("blamed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["finding_id"], ["findings.id"], name=op.f("fk_finding_items_finding_id")
        ),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_finding_items_item_id")),
        sa.PrimaryKeyConstraint("finding_id", "item_id", name=op.f("pk_finding_items")),
    )
    op.create_table(
        "flags",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("version", WIDE, nullable=True),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("reply", sa.Text(), nullable=True),
        sa.Column("replier_id", WIDE, nullable=True),
        sa.Column("replied_at", sa.Double(), nullable=True),
        sa.Column("read", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_flags_item_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_flags_project_id")),
        sa.ForeignKeyConstraint(["replier_id"], ["users.id"], name=op.f("fk_flags_replier_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_flags_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_flags")),
    )
    with op.batch_alter_table("flags", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_flags_item_id"), ["item_id"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_flags_project_id_open"), ["project_id", "open"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_flags_project_id_user_id"), ["project_id", "user_id"], unique=False
        )

    op.create_table(
        "labels",
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("accepted", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("slots", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("tier", sa.Text(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("priority", sa.Double(), nullable=True),
        sa.Column("lot", sa.Double(), nullable=True),
        sa.Column("guess", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_labels_item_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_labels_project_id")),
        sa.PrimaryKeyConstraint("item_id", name=op.f("pk_labels")),
    )
    with op.batch_alter_table("labels", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_labels_project_id_item_id_tier_origin"),
            ["project_id", "item_id", "tier", "origin"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_labels_project_id_lot"), ["project_id", "lot"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_labels_project_id_priority_item_id"),
            ["project_id", "priority", "item_id"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_labels_project_id_tier_item_id"),
            ["project_id", "tier", "item_id"],
            unique=False,
        )

    op.create_table(
        "orders",
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("wanted", WIDE, nullable=True),
        sa.Column("route", WIDE, nullable=True),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_orders_item_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_orders_project_id")),
        sa.ForeignKeyConstraint(["route"], ["sources.id"], name=op.f("fk_orders_route")),
        sa.PrimaryKeyConstraint("item_id", name=op.f("pk_orders")),
    )
    with op.batch_alter_table("orders", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_orders_project_id_rank"), ["project_id", "rank"], unique=False
        )

    op.create_table(
        "pilot_items",
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_pilot_items_item_id")),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_pilot_items_project_id")
        ),
        sa.PrimaryKeyConstraint("item_id", name=op.f("pk_pilot_items")),
    )
    with op.batch_alter_table("pilot_items", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_pilot_items_project_id"), ["project_id"], unique=False)

    op.create_table(
        "reviews",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=False),
        sa.Column("accepted", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("slots", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("chosen", sa.Text(), nullable=False),
        sa.Column("found", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("version", WIDE, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_reviews_item_id")),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_reviews_project_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_reviews_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_reviews")),
    )
    with op.batch_alter_table("reviews", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_reviews_item_id"), ["item_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_reviews_project_id"), ["project_id"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_reviews_project_id_chosen"), ["project_id", "chosen"], unique=False
        )

    op.create_table(
        "scores",
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("c_score", sa.Double(), nullable=False),
        sa.Column("same_class", sa.Double(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column("entropy", sa.Double(), nullable=True),
        sa.Column("guess", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_scores_item_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_scores_project_id")),
        sa.PrimaryKeyConstraint("item_id", name=op.f("pk_scores")),
    )
    with op.batch_alter_table("scores", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_scores_project_id_c_score"), ["project_id", "c_score"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_scores_project_id_confidence"),
            ["project_id", "confidence"],
            unique=False,
        )

    op.create_table(
        "answers",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("item_id", WIDE, nullable=False),
        sa.Column("source_id", WIDE, nullable=False),
        sa.Column("assignment_id", WIDE, nullable=True),
        sa.Column("value", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("slots", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("shown", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("grid", sa.Boolean(), nullable=False),
        sa.Column("version", WIDE, nullable=False),
        sa.Column("milliseconds", WIDE, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assignment_id"], ["assignments.id"], name=op.f("fk_answers_assignment_id")
        ),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_answers_item_id")),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_answers_project_id")
        ),
        sa.ForeignKeyConstraint(["source_id"], ["sources.id"], name=op.f("fk_answers_source_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_answers")),
    )
    with op.batch_alter_table("answers", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_answers_item_id"), ["item_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_answers_project_id"), ["project_id"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_answers_source_id_item_id"), ["source_id", "item_id"], unique=False
        )

    op.create_table(
        "ledger",
        sa.Column("id", WIDE, nullable=False),
        sa.Column("project_id", WIDE, nullable=False),
        sa.Column("user_id", WIDE, nullable=False),
        sa.Column("assignment_id", WIDE, nullable=True),
        sa.Column("review_id", WIDE, nullable=True),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("amount", WIDE, nullable=False),
        sa.Column("milliseconds", WIDE, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assignment_id"], ["assignments.id"], name=op.f("fk_ledger_assignment_id")
        ),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_ledger_project_id")),
        sa.ForeignKeyConstraint(["review_id"], ["reviews.id"], name=op.f("fk_ledger_review_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_ledger_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_ledger")),
        sa.UniqueConstraint("assignment_id", name=op.f("uq_ledger_assignment_id")),
        sa.UniqueConstraint("review_id", name=op.f("uq_ledger_review_id")),
    )
    with op.batch_alter_table("ledger", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_ledger_project_id_user_id_purpose_amount"),
            ["project_id", "user_id", "purpose", "amount"],
            unique=False,
        )
