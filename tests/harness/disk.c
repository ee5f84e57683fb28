/*
 * Preloaded into a server, this stands in for its disk. Each flush of the log adds the process's ID
 * to the file "flushes" beside the data directory, and takes 1.3 s while the file "slow" is there.
 */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int
fdatasync(int file)
{
	int			list = open("../flushes", O_WRONLY | O_CREAT | O_APPEND, 0644);
	struct timespec left = {1, 300000000};

	(void) file;
	dprintf(list, "%d\n", getpid());
	close(list);
	if (access("../slow", F_OK) == 0)
		while (nanosleep(&left, &left) != 0)
			continue;
	return 0;
}
