#include "launch/whoami.h"
