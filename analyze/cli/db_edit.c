// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/db_edit.h"

#include <sys/stat.h>
#include <unistd.h>

int db_edit_create(struct db_edit *edit, const char *path, bool force, char *const *inputs,
		   size_t input_count, struct error *err)
{
	int ret = outfile_new(path, force, inputs, input_count, &edit->outfile, err);

	edit->path = path;
	edit->is_new = true;
	if (ret < 0)
		return ret;
	if (!outfile_is_file(edit->outfile))
		return error_set(err, -EINVAL, "a database must be a regular file, and %s is not",
				 path);
	return db_create_blank(fileno(outfile_stream(edit->outfile)), &edit->db, err);
}

int db_edit_open(struct db_edit *edit, const char *path, bool quiet, struct error *err)
{
	int ret = db_open(path, true, &edit->db, err), fd;
	struct stat st;

	edit->path = path;
	if (ret != -ETXTBSY)
		return ret;
	if (!quiet)
		message("%s is being read, so a copy will take its place", path);
	ret = outfile_new(path, true, NULL, 0, &edit->outfile, err);
	if (ret < 0)
		return ret;
	fd = fileno(outfile_stream(edit->outfile));
	/* As far as this user may, the copy is as open to others as the file was. */
	if (!stat(path, &st) && !fchmod(fd, st.st_mode & 0777))
		(void)!fchown(fd, geteuid() ? (uid_t)-1 : st.st_uid, st.st_gid);
	return db_copy(path, fd, &edit->lock, &edit->db, err);
}

static int give_name(struct db_edit *edit, struct error *err)
{
	int ret;

	if (!edit->outfile)
		return 0;
	if (edit->is_new)
		db_retire(edit->path);
	ret = outfile_commit(edit->outfile, err);
	db_close(edit->lock);
	edit->lock = NULL;
	return ret;
}

int db_edit_share(struct db_edit *edit, struct error *err)
{
	int ret = 0;

	/* Another reader may come between the naming and the opening. */
	while (!ret && edit->outfile) {
		const char *path = edit->path;

		ret = give_name(edit, err);
		db_edit_done(edit);
		if (!ret)
			ret = db_edit_open(edit, path, true, err);
	}
	return ret;
}

int db_edit_finish(struct db_edit *edit, struct error *err)
{
	return give_name(edit, err) ?: db_settle(edit->db, err);
}

void db_edit_done(struct db_edit *edit)
{
	db_close(edit->db);
	db_close(edit->lock);
	outfile_free(edit->outfile);
	*edit = (struct db_edit){ 0 };
}
