#include "guard.h"

RW_ENTRY(rw_files_list, filesList)
RW_ENTRY(rw_file_version, fileVersion)
RW_ENTRY(rw_folder_draft, folderDraft)
RW_ENTRY(rw_folder_finish, folderFinish)
