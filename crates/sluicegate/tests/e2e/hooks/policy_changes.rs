//! The audit log shows when the hooks began to follow another policy.

use super::{Chat, events};
use crate::rig::Rig;

#[test]
fn each_change_of_policy_leaves_one_event_before_its_first_decision() {
    let rig = Rig::new("");
    let chats = ["claude-code", "codex", "gemini"].map(|host| Chat::new(&rig, host, "a"));
    let all_work = || {
        std::thread::scope(|scope| {
            for chat in &chats {
                scope.spawn(|| chat.write("work/a.txt", "a").passes());
            }
        });
        events(&rig, "policy").len()
    };
    assert_eq!(all_work(), 0);
    rig.edit_config(|text| format!("# A comment changes nothing.\n{text}"));
    assert_eq!(all_work(), 0);

    let before = rig.audit().len();
    rig.edit_config(|text| format!("mode = 'observe'\n{text}"));
    assert_eq!([all_work(), all_work()], [1, 1]);
    let (first, last) = (
        &rig.audit()[before],
        events(&rig, "decision").pop().unwrap(),
    );
    assert_eq!(first["event"], "policy");
    assert_eq!(first["policy_version"], last["policy_version"]);

    rig.edit_config(|text| text.replace("mode = 'observe'", ""));
    assert_eq!(all_work(), 2);
}
