/* An SQLite database with the perf tables of SmartPerf's trace_streamer. It is built in memory, so
 * that it can go to a pipe. Host text is only ever bound, never part of a statement. */
#include "process/lazy_library.h"
#include "tools/writers/selection.h"

#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FUNCTIONS(X)                                                                               \
    X(sqlite3_backup_finish)                                                                       \
    X(sqlite3_backup_init)                                                                         \
    X(sqlite3_backup_step)                                                                         \
    X(sqlite3_bind_int64)                                                                          \
    X(sqlite3_bind_text)                                                                           \
    X(sqlite3_close)                                                                               \
    X(sqlite3_errstr)                                                                              \
    X(sqlite3_exec)                                                                                \
    X(sqlite3_finalize)                                                                            \
    X(sqlite3_free)                                                                                \
    X(sqlite3_open)                                                                                \
    X(sqlite3_prepare_v2)                                                                          \
    X(sqlite3_reset)                                                                               \
    X(sqlite3_step)
SWI_LATE_LIBRARY(sql, "libsqlite3.so.0", FUNCTIONS)

/* Before 3.36, SQLite has this only if it was built to. */
#define NEWER_FUNCTIONS(X) X(sqlite3_serialize)
SWI_LATE_LIBRARY(newer_sql, "libsqlite3.so.0", NEWER_FUNCTIONS)

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE perf_sample(id INTEGER PRIMARY KEY, callchain_id INT, timeStamp INT,"
    " thread_id INT, event_count INT, event_type_id INT, timestamp_trace INT, cpu_id INT,"
    " thread_state TEXT);"
    "CREATE TABLE perf_callchain(id INTEGER PRIMARY KEY, callchain_id INT, depth INT, ip INT,"
    " vaddr_in_file INT, offset_to_vaddr INT, file_id INT, symbol_id INT, name INT,"
    " source_file_id INT, line_number INT);"
    "CREATE TABLE perf_files(id INTEGER PRIMARY KEY, file_id INT, serial_id INT, symbol TEXT,"
    " path TEXT);"
    "CREATE TABLE perf_thread(id INTEGER PRIMARY KEY, thread_id INT, process_id INT,"
    " thread_name TEXT);"
    "CREATE TABLE perf_report(id INTEGER PRIMARY KEY, report_type TEXT, report_value TEXT);"
    "CREATE TABLE data_dict(id INTEGER PRIMARY KEY, data TEXT);"
    "CREATE TABLE trace_range(start_ts INT, end_ts INT);"
    "CREATE TABLE stackwatch_wait(sample_id INTEGER PRIMARY KEY, state TEXT, syscall TEXT);"
    "CREATE TABLE stackwatch_lost(samples INT, cause TEXT);";

static const char ending[] = "CREATE INDEX perf_callchain_by_id ON perf_callchain(callchain_id);"
                             "CREATE INDEX perf_files_by_symbol ON perf_files(file_id, serial_id);"
                             "COMMIT;";

enum table { SAMPLE, CALLCHAIN, FILES, THREAD, REPORT, DICT, RANGE, WAIT, LOST, TABLE_COUNT };

/* Each takes its numbers first, then its texts. */
static const char *const inserts[TABLE_COUNT] = {
    [SAMPLE] = "INSERT INTO perf_sample VALUES(?1, ?2, ?3, ?4, ?5, ?6, ?3, ?7, ?8)",
    [CALLCHAIN] =
        "INSERT INTO perf_callchain VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULLIF(?, 0), ?)",
    [FILES] = "INSERT INTO perf_files VALUES(NULL, ?, ?, ?, ?)",
    [THREAD] = "INSERT OR REPLACE INTO perf_thread VALUES(?1, ?1, ?2, ?3)",
    [REPORT] = "INSERT INTO perf_report VALUES(?, ?, ?)",
    [DICT] = "INSERT INTO data_dict VALUES(?, ?)",
    [RANGE] = "INSERT INTO trace_range VALUES(?, ?)",
    [WAIT] = "INSERT INTO stackwatch_wait VALUES(?, ?, NULLIF(?, ''))",
    [LOST] = "INSERT INTO stackwatch_lost VALUES(?, ?)",
};

/* A frame's place in perf_files and data_dict. */
struct symbol {
    uint32_t file, serial, source;
};

struct database {
    struct swi_selection *selection;
    const struct swi_profile *profile;
    sqlite3 *handle;
    sqlite3_stmt *statements[TABLE_COUNT];
    struct symbol *symbols; /* by frame */
    bool *chained;          /* by stack: whether perf_callchain has it */
    int status;             /* the first failure */
};

/* Texts are given as words. */
static void insert_row(struct database *db, enum table table, const int64_t *values, size_t count,
                       size_t texts)
{
    sqlite3_stmt *statement = db->statements[table];
    for (size_t i = 0; i < count && !db->status; i++)
        db->status = i < count - texts
                         ? sql.sqlite3_bind_int64(statement, (int)i + 1, values[i])
                         : sql.sqlite3_bind_text(statement, (int)i + 1,
                                                 swi_word_text(db->selection, (uint32_t)values[i]),
                                                 -1, SQLITE_STATIC);
    if (db->status)
        return;
    sql.sqlite3_step(statement);
    db->status = sql.sqlite3_reset(statement);
}

/* The last `texts` values are words. */
#define INSERT(db, table, texts, ...)                                                              \
    do {                                                                                           \
        const int64_t row[] = {__VA_ARGS__};                                                       \
        insert_row(db, table, row, SWI_COUNT_OF(row), texts);                                      \
    } while (0)

static void insert_files(struct database *db)
{
    struct swi_selection *selection = db->selection;
    struct swi_pairs known = {0}; /* (path, label) */
    for (size_t id = 1; id < db->profile->frames.count; id++) {
        const struct swi_frame *frame = &db->profile->frames.at[id];
        if (!selection->labels[id])
            continue;
        size_t known_before = known.list.count;
        struct symbol *symbol = &db->symbols[id];
        symbol->file = swi_word_of(selection, db->profile->modules.at[frame->module].path);
        symbol->serial = swi_pair_id(selection, &known, symbol->file, selection->labels[id]);
        symbol->source = swi_word_of(selection, frame->file);
        if (symbol->serial > known_before)
            INSERT(db, FILES, 2, symbol->file, symbol->serial, selection->labels[id], symbol->file);
    }
    swi_pairs_deinit(&known);
}

/* Rows go root first, since queries lean on their order. */
static void insert_callchain(struct database *db, uint32_t leaf)
{
    const struct swi_profile *profile = db->profile;
    uint32_t depth = profile->stacks.at[leaf].depth;
    uint32_t *frames = calloc(depth, sizeof *frames);
    db->selection->out_of_memory |= !frames;
    for (uint32_t id = leaf; frames && id; id = profile->stacks.at[id].caller)
        frames[profile->stacks.at[id].depth - 1] = profile->stacks.at[id].frame;
    for (uint32_t level = 0; frames && level < depth; level++) {
        const struct swi_frame *frame = &profile->frames.at[frames[level]];
        struct symbol symbol = db->symbols[frames[level]];
        uint64_t address = swi_frame_address(profile, frame);
        uint64_t start = frame->function ? frame->function : address;
        INSERT(db, CALLCHAIN, 0, leaf, level, (int64_t)frame->pc, (int64_t)start,
               (int64_t)(address - start), symbol.file, symbol.serial,
               db->selection->labels[frames[level]], symbol.source, frame->line);
    }
    free(frames);
    db->chained[leaf] = true;
}

static void insert_sample(struct database *db, const struct swi_sample *sample, int64_t first_id)
{
    bool running = sample->state == SWI_STATE_CPU;
    uint32_t thread_state = swi_word(db->selection, running ? "Running" : "Suspend");
    uint32_t state = swi_word(db->selection, swi_state_name(sample->state));
    uint32_t syscall = swi_word_of(db->selection, sample->syscall);
    uint64_t period_ns = db->profile->events.at[sample->event].period_ns;
    for (uint32_t i = 0; i < sample->count; i++) {
        INSERT(db, SAMPLE, 1, first_id + i, sample->stack,
               (int64_t)(sample->time_ns + i * period_ns),
               db->profile->threads.at[sample->thread].tid,
               (int64_t)swi_sample_weight(db->profile, sample), (int64_t)sample->event - 1,
               sample->cpu, thread_state);
        if (!running)
            INSERT(db, WAIT, 2, first_id + i, state, syscall);
    }
}

static void insert_samples(struct database *db)
{
    int64_t id = 0;
    for (size_t i = 0; i < db->selection->samples.count; i++) {
        const struct swi_sample *sample = &db->selection->samples.at[i];
        const struct swi_thread *thread = &db->profile->threads.at[sample->thread];
        /* One row for each tid, reused or not: a second would double the samples in a join. */
        if (i == 0 || sample[-1].thread != sample->thread)
            INSERT(db, THREAD, 1, thread->tid, thread->pid,
                   swi_word_of(db->selection, thread->name));
        if (!db->chained[sample->stack])
            insert_callchain(db, sample->stack);
        insert_sample(db, sample, id);
        id += sample->count;
    }
}

/* An event's row has the id that samples give as event_type_id. */
static void insert_summary(struct database *db)
{
    struct swi_selection *selection = db->selection;
    const struct swi_profile *profile = db->profile;
    int64_t id = 0;
    for (size_t event = 1; event < profile->events.count; event++)
        INSERT(db, REPORT, 2, id++, swi_word(selection, "config_name"),
               swi_word_of(selection, profile->events.at[event].name));
    for (size_t i = 0; i < profile->notes.count; i++) {
        const char *key = swi_profile_string(profile, profile->notes.at[i].key);
        INSERT(db, REPORT, 2, id++, swi_word(selection, strcmp(key, "command") ? key : "cmdline"),
               swi_word_of(selection, profile->notes.at[i].value));
    }
    for (enum swi_loss loss = 0; loss < SWI_LOSS_COUNT; loss++)
        INSERT(db, LOST, 1, (int64_t)profile->lost[loss], swi_word(selection, swi_loss_name(loss)));
    INSERT(db, RANGE, 0, (int64_t)selection->start_ns, (int64_t)selection->end_ns);
    for (uint32_t word = 1; word < selection->words.strings.count; word++)
        INSERT(db, DICT, 1, word, word);
}

static void fill(struct database *db)
{
    db->status = sql.sqlite3_open(":memory:", &db->handle);
    if (!db->status)
        db->status = sql.sqlite3_exec(db->handle, schema, NULL, NULL, NULL);
    for (size_t i = 0; i < TABLE_COUNT && !db->status; i++)
        db->status = sql.sqlite3_prepare_v2(db->handle, inserts[i], -1, &db->statements[i], NULL);
    insert_files(db);
    insert_samples(db);
    insert_summary(db);
    if (!db->status)
        db->status = sql.sqlite3_exec(db->handle, ending, NULL, NULL, NULL);
}

static int copy_to_file(const struct database *db, const char *path)
{
    sqlite3 *copy = NULL;
    int status = sql.sqlite3_open(path, &copy);
    if (!status)
        status = sql.sqlite3_exec(copy, "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF", NULL,
                                  NULL, NULL);
    if (!status) {
        sqlite3_backup *backup = sql.sqlite3_backup_init(copy, "main", db->handle, "main");
        status = backup ? sql.sqlite3_backup_step(backup, -1) : SQLITE_NOMEM;
        sql.sqlite3_backup_finish(backup);
    }
    sql.sqlite3_close(copy);
    return status == SQLITE_DONE ? SQLITE_OK : status;
}

static int put_file(struct swi_writer *out, int fd, struct swi_error *error)
{
    char block[1 << 14];
    ssize_t size;
    while ((size = read(fd, block, sizeof block)) > 0)
        swi_put(out, block, (size_t)size);
    return size ? swi_fail(error, -EIO, "cannot read a temporary file: %s", strerror(errno)) : 0;
}

static int put_image_through_file(struct swi_writer *out, const struct database *db,
                                  struct swi_error *error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/stackwatch-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return swi_fail(error, -errno, "this SQLite needs a temporary file in %s: %s; set TMPDIR",
                        folder, strerror(errno));
    int status = copy_to_file(db, path);
    unlink(path);
    int result =
        status ? swi_fail(error, -EIO, "cannot write %s: %s", path, sql.sqlite3_errstr(status))
               : put_file(out, fd, error);
    close(fd);
    return result;
}

static int put_image(struct swi_writer *out, const struct database *db, struct swi_error *error)
{
    if (db->status)
        return swi_fail(error, -EIO, "%s", sql.sqlite3_errstr(db->status));
    if (load_newer_sql(&(struct swi_error){0}))
        return put_image_through_file(out, db, error);
    sqlite3_int64 size;
    unsigned char *image = newer_sql.sqlite3_serialize(db->handle, "main", &size, 0);
    if (!image)
        return swi_fail(error, -E2BIG,
                        "the database outgrows memory or 2 GiB; choose fewer samples");
    swi_put(out, image, (size_t)size);
    sql.sqlite3_free(image);
    return 0;
}

int swi_write_sqlite(struct swi_writer *out, struct swi_selection *selection)
{
    int result = swi_check_record_count(selection);
    if (!result)
        result = load_sql(selection->error);
    if (result)
        return result;
    struct database db = {.selection = selection, .profile = selection->profile};
    db.symbols = calloc(db.profile->frames.count, sizeof *db.symbols);
    db.chained = calloc(db.profile->stacks.count, sizeof *db.chained);
    result = -ENOMEM;
    if (db.symbols && db.chained) {
        fill(&db);
        result = put_image(out, &db, selection->error);
    }
    for (size_t i = 0; i < TABLE_COUNT; i++)
        sql.sqlite3_finalize(db.statements[i]);
    sql.sqlite3_close(db.handle);
    free(db.symbols);
    free(db.chained);
    return result;
}
