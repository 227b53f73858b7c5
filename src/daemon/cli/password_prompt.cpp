#include "daemon/cli/password_prompt.h"

#include <termios.h>
#include <unistd.h>

#include <iostream>

namespace pinbad::daemon {

std::string ask_password() {
  termios visible{};
  const bool is_terminal = tcgetattr(STDIN_FILENO, &visible) == 0;
  if (is_terminal) {
    termios hidden = visible;
    hidden.c_lflag = (hidden.c_lflag & ~static_cast<tcflag_t>(ECHO)) | ECHONL;
    tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
    std::cerr << "Password: ";
  }
  std::string password;
  std::getline(std::cin, password);
  if (is_terminal) tcsetattr(STDIN_FILENO, TCSANOW, &visible);
  if (password.ends_with('\r')) password.pop_back();
  return password;
}

}  // namespace pinbad::daemon
