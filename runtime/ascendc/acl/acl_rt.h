// Another name under which programs include the runtime calls.
#include "acl.h"
