/** Stands for an edit's message once it is over: a model that was told to make the edited call would make it twice. */
export const EDIT_USED = "A person edited this call. The edit has been used, or has lapsed.";
