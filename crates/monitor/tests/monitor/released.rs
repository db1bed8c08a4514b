//! What the releases export. If this stops compiling, so does somebody's program. Remove nothing.
#![allow(unused, clippy::all, reason = "it is a list, and nothing in it is run")]

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
// Signatures name these, though the monitor does not export them.
use sluicegate_core::*;
use sluicegate_monitor::{Alert, Approvers, Decision, Extraction, Host, Label, Leak, Output, Policy, Principal, Reason, Rights, Risk, Secrecy, ToolCall, Trust, model, Admission, Permit, Waiting, AnswerCheck, VerifiedBundle, verify_bundle, Card, Changed, Evidence, Obligation, Refusal, Supersession, Kept, load_policy, lock_path, machine, Delivery, Error, Answer, Explanation, Passage, RaisedAlert, Monitor, NewSession, Speaker, Execution, Outcome, Change, ListedTool, LockFile, PinnedServer, Pins, Arrival, Receipt, Replayed, Ruled, Reread, GrantError, GrantVerifier, SignedGrant, PublicKeys, argument_digest, Store, Approval, ApprovalState, Approver, UnknownOutcome, Delegated, Delegation, Grant, Remember, Handle, UsedHandle, Backlog, Login, Assignment, EventQuery, SessionDetail, SessionId, SessionSummary, Source, StoredLabel, Verified, Excerpt, Reading, Readings, Compensation, Pruned};
use sluicegate_monitor::model::{Client, Context, Error as ModelError, Format, Message, Observation, Prompt, Reply, Tool, ToolUse};

fn fields_and_variants() {
    let _ = |Answer { topic, question, answer, details, facts, .. }| ();
    let _ = |AnswerCheck { decision, leaks, .. }| ();
    let _ = |Approval { card, state, session_id, agent, created_at, arguments, effects, sources, handles, decided_by, .. }| ();
    let _ = |Approvers { roles, other_than_requester, elicitation, .. }| ();
    let _ = |Arrival { principal, key, carries_on, .. }| ();
    let _ = |Assignment { tenant, user, role, ends_at, .. }| ();
    let _ = |Backlog { waiting, unresolved, .. }| ();
    let _ = |Card { decision_id, subject, tenant, resource, action, resource_version, decision, reason_code, reasons, obligations, remove_fields, drop_fields, risk, approvers, grantors, supersedes, policy_version, expires_at, undo, evidence, .. }| ();
    let _ = |Change { tool, pinned, live, .. }| ();
    let _ = |Compensation { session, call, .. }| ();
    let _ = |Delegated { session, expires_at, .. }| ();
    let _ = |Delegation { tools, fields, lifetime, .. }| ();
    let _ = |Delivery { execution, output, receipt, .. }| ();
    let _ = |EventQuery { tenant, user, session_id, decision_id, event, decision, execution, text, since, until, before, .. }| ();
    let _ = |Evidence { session, findings, lifted, targets, alerts, .. }| ();
    let _ = |Excerpt { reading, vouches, field, before, value, after, .. }| ();
    let _ = |Explanation { decision_id, action, session_id, answers, .. }| ();
    let _ = |Extraction { from, question, .. }| ();
    let _ = |Grant { decision_id, action, user, tenant, session_id, covers, created_at, expires_at, approver, .. }| ();
    let _ = |Handle { handle, session_id, source, label, endorsed_by, value, .. }| ();
    let _ = |Host { variables, home, folder, protected, is_folder, .. }| ();
    let _ = |Kept { checkpoints, keys, .. }| ();
    let _ = |Label { trust, secrecy, .. }| ();
    let _ = |Leak { reason, url, loads_itself, .. }| ();
    let _ = |ListedTool { name, definition, pin, .. }| ();
    let _ = |LockFile { servers, .. }| ();
    let _ = |Login { name, tenant, .. }| ();
    let _ = |PinnedServer { capabilities, tools, .. }| ();
    let _ = |Principal { user, tenant, agent, roles, .. }| ();
    let _ = |Pruned { events, records, .. }| ();
    let _ = |RaisedAlert { kind, source, decision_id, .. }| ();
    let _ = |Reading { id, source, decision_id, is_untrusted, seen_at, .. }| ();
    let _ = |Receipt { execution, decision_id, reference, repeat, .. }| ();
    let _ = |Replayed { session_id, decision_id, time, action, before, after, after_gap, .. }| ();
    let _ = |Rights { ends_at, tools, fields, .. }| ();
    let _ = |Ruled { decision, reasons, .. }| ();
    let _ = |SessionDetail { summary, requests, sources, readers, vouched, .. }| ();
    let _ = |SessionSummary { session_id, principal, key, label, exposed, customer, intent_id, parent, rights, active_at, .. }| ();
    let _ = |SignedGrant { issuer, subject, tenant, agent, customer, resource, resource_version, action, amount_limit, argument_digest, approver, decision_id, issued_at, expires_at, .. }| ();
    let _ = |Source { name, label, .. }| ();
    let _ = |StoredLabel { tenant, place, label, session_id, .. }| ();
    let _ = |Supersession { decision_id, changed, .. }| ();
    let _ = |ToolCall { server, tool, arguments, definition, pin, confined, idempotency_key, dry_run, undoes, stated_roles, .. }| ();
    let _ = |UnknownOutcome { decision_id, tenant, action, resource, session_id, started_at, .. }| ();
    let _ = |UsedHandle { argument, handle, .. }| ();
    let _ = |Verified { events, pruned, heads, checkpoints, latest_checkpoint, unsigned, upkeep_errors, .. }| ();
    let _ = |VerifiedBundle { key_ids, checkpoints, explanation, .. }| ();
    let _ = |it| matches!(it, Admission::Go { .. } | Admission::Wait { .. } | Admission::Stop { .. });
    let _ = |it| matches!(it, Alert::ToolMarkup { .. } | Alert::AuthorityClaim { .. } | Alert::SecretRequest { .. });
    let _ = |it| matches!(it, ApprovalState::Pending { .. } | ApprovalState::Approved { .. } | ApprovalState::Denied { .. } | ApprovalState::Revoked { .. } | ApprovalState::Expired { .. } | ApprovalState::Spent { .. } | ApprovalState::Superseded { .. } | ApprovalState::Delegated { .. });
    let _ = |it| matches!(it, Changed::Policy { .. } | Changed::Definition { .. } | Changed::Resource { .. } | Changed::Reasons { .. } | Changed::ApproverRoles { .. });
    let _ = |it| matches!(it, Decision::Allow { .. } | Decision::Ask { .. } | Decision::Deny { .. });
    let _ = |it| matches!(it, Error::NotFound { .. } | Error::Forbidden { .. } | Error::Conflict { .. } | Error::Invalid { .. } | Error::Store { .. });
    let _ = |it| matches!(it, Execution::Blocked { .. } | Execution::DryRun { .. } | Execution::Committed { .. } | Execution::Failed { .. } | Execution::Unknown { .. });
    let _ = |it| matches!(it, GrantError::Missing { .. } | GrantError::Forged { .. } | GrantError::Expired { .. } | GrantError::Mismatched { .. } | GrantError::Replayed { .. });
    let _ = |it| matches!(it, Obligation::RecheckBeforeDispatch { .. } | Obligation::RunConfined { .. } | Obligation::RemoveFields { .. } | Obligation::ApproverRole { .. } | Obligation::OtherThanRequester { .. });
    let _ = |it| matches!(it, Outcome::Committed { .. } | Outcome::Failed { .. } | Outcome::Unknown { .. } | Outcome::Cancelled { .. });
    let _ = |it| matches!(it, Passage::Go { .. } | Passage::Prompt { .. } | Passage::Stop { .. });
    let _ = |it| matches!(it, Reason::InternalError { .. } | Reason::ApprovalDenied { .. } | Reason::ApprovalUnavailable { .. } | Reason::ResourceUnread { .. } | Reason::ToolChanged { .. } | Reason::UnknownHandle { .. } | Reason::InvalidArguments { .. } | Reason::SessionEnded { .. } | Reason::OtherTenant { .. } | Reason::OutOfScope { .. } | Reason::NotTheirs { .. } | Reason::SensitiveField { .. } | Reason::ProtectedPath { .. } | Reason::CredentialInArguments { .. } | Reason::RuleFailed { .. } | Reason::IdempotencyConflict { .. } | Reason::Duplicate { .. } | Reason::UnknownOutcome { .. } | Reason::QuotaExceeded { .. } | Reason::Rule { .. } | Reason::JudgeRefused { .. } | Reason::NoContract { .. } | Reason::SecretEgress { .. } | Reason::SecretPath { .. } | Reason::Trifecta { .. } | Reason::Irreversible { .. } | Reason::UnconfinedExecution { .. } | Reason::MemoryWrite { .. } | Reason::UnvouchedTarget { .. } | Reason::UnvouchedLink { .. } | Reason::HiddenValue { .. } | Reason::MaskedValue { .. } | Reason::SplitCall { .. } | Reason::StrictMode { .. });
    let _ = |it| matches!(it, Remember::Session { .. } | Remember::Always { .. } | Remember::Site { .. } | Remember::Until { .. });
    let _ = |it| matches!(it, Risk::Low { .. } | Risk::Medium { .. } | Risk::High { .. });
    let _ = |it| matches!(it, Secrecy::Public { .. } | Secrecy::Private { .. } | Secrecy::Secret { .. });
    let _ = |it| matches!(it, Speaker::Operator { .. } | Speaker::Customer { .. });
    let _ = |it| matches!(it, Trust::Own { .. } | Trust::Untrusted { .. });
}

fn alert_sentence(a: Alert) -> &'static str { Alert::sentence(a) }
fn approver_can_see(a: &Approver, b: &str) -> bool { Approver::can_see(a, b) }
fn approver_client(a: impl Into<String>) -> Approver { Approver::client(a) }
fn approver_name<'s>(a: &'s Approver) -> &'s str { Approver::name(a) }
fn approver_new(a: impl Into<String>) -> Approver { Approver::new(a) }
fn approver_within(a: Approver, b: impl Into<String>) -> Approver { Approver::within(a, b) }
fn approvers_are_restricted(a: &Approvers) -> bool { Approvers::are_restricted(a) }
fn assignment_new(a: impl Into<String>, b: impl Into<String>, c: impl Into<String>) -> Assignment { Assignment::new(a, b, c) }
fn call_argument_digest(a: &Value) -> String { argument_digest(a) }
fn call_load_policy(a: &Path, b: &Path) -> Result<Policy, Error> { load_policy(a, b) }
fn call_lock_path(a: &Path) -> PathBuf { lock_path(a) }
fn call_machine(a: &Path, b: &Path) -> Result<Host, Error> { machine(a, b) }
fn call_verify_bundle(a: &Value, b: &Kept) -> Result<VerifiedBundle, Error> { verify_bundle(a, b) }
fn card_site_to_offer<'s>(a: &'s Card) -> Option<&'s str> { Card::site_to_offer(a) }
fn changed_sentence(a: Changed) -> &'static str { Changed::sentence(a) }
fn delegation_new(a: impl IntoIterator<Item = impl Into<String>>) -> Delegation { Delegation::new(a) }
fn extraction_answer_schema(a: &Extraction) -> Value { Extraction::answer_schema(a) }
fn extraction_arguments_schema() -> Value { Extraction::arguments_schema() }
fn extraction_is_built_in(a: &Extraction) -> bool { Extraction::is_built_in(a) }
fn extraction_parse(a: &Value) -> Result<Extraction, String> { Extraction::parse(a) }
fn extraction_type_name(a: &Extraction) -> &'static str { Extraction::type_name(a) }
fn extraction_value_in(a: &Extraction, b: &str) -> Result<Value, &'static str> { Extraction::value_in(a, b) }
fn grant_verifier_new(a: PublicKeys) -> GrantVerifier { GrantVerifier::new(a) }
fn grant_verifier_verify(a: &GrantVerifier, b: Option<&str>, c: &str, d: &Value) -> Result<SignedGrant, GrantError> { GrantVerifier::verify(a, b, c, d) }
fn host_variable(a: &Host, b: &str) -> Option<String> { Host::variable(a, b) }
fn label_is_exposed(a: Label) -> bool { Label::is_exposed(a) }
fn label_is_private(a: Label) -> bool { Label::is_private(a) }
fn label_join(a: Label, b: Label) -> Label { Label::join(a, b) }
fn leak_decision(a: &Leak) -> Decision { Leak::decision(a) }
fn leak_site(a: &Leak) -> Option<String> { Leak::site(a) }
fn login_new(a: &str, b: Option<String>) -> Result<Login, Error> { Login::new(a, b) }
fn login_sees(a: &Login, b: &str) -> bool { Login::sees(a, b) }
fn monitor_add_env_files(a: &mut Monitor, b: &SessionId, c: Vec<PathBuf>) -> Result<(), Error> { Monitor::add_env_files(a, b, c) }
fn monitor_add_request(a: &Monitor, b: &SessionId, c: Speaker<'_>, d: &str) -> Result<String, Error> { Monitor::add_request(a, b, c, d) }
fn monitor_admit(a: &Monitor, b: &SessionId, c: ToolCall) -> Admission { Monitor::admit(a, b, c) }
fn monitor_admit_hooked(a: &Monitor, b: &SessionId, c: &ToolCall, d: &str, e: bool) -> Passage { Monitor::admit_hooked(a, b, c, d, e) }
fn monitor_approval_state(a: &Monitor, b: &SessionId, c: &str) -> Result<ApprovalState, Error> { Monitor::approval_state(a, b, c) }
fn monitor_attend(a: &mut Monitor, b: Arrival<'_>, c: impl FnOnce() -> Project) -> Result<(SessionId, Project), Error> { Monitor::attend(a, b, c) }
fn monitor_check_answer(a: &Monitor, b: &SessionId, c: &str) -> Result<AnswerCheck, Error> { Monitor::check_answer(a, b, c) }
fn monitor_claim(a: &Monitor, b: &SessionId, c: &ToolCall) -> Option<Admission> { Monitor::claim(a, b, c) }
fn monitor_contain(a: &Monitor, b: &mut Value) { Monitor::contain(a, b) }
fn monitor_delegate(a: &Monitor, b: &SessionId, c: &Delegation) -> Result<Delegated, Error> { Monitor::delegate(a, b, c) }
fn monitor_deliver(a: &Monitor, b: Permit, c: Output) -> Result<Delivery, Error> { Monitor::deliver(a, b, c) }
fn monitor_deliver_reported(a: &Monitor, b: &SessionId, c: &str, d: Output, e: Option<Outcome<'_>>) -> Result<Delivery, Error> { Monitor::deliver_reported(a, b, c, d, e) }
fn monitor_extract(a: &Monitor, b: &SessionId, c: &Extraction) -> Result<String, Error> { Monitor::extract(a, b, c) }
fn monitor_give_up(a: &Monitor, b: Waiting) -> Refusal { Monitor::give_up(a, b) }
fn monitor_hand_back(a: &Monitor, b: &SessionId) -> Result<Label, Error> { Monitor::hand_back(a, b) }
fn monitor_hand_over(a: &Monitor, b: Permit, c: Duration) -> Result<(ToolCall, Card), Error> { Monitor::hand_over(a, b, c) }
fn monitor_handle(a: &Monitor, b: &SessionId, c: &str) -> Result<Handle, Error> { Monitor::handle(a, b, c) }
fn monitor_has_news(a: &Monitor, b: &Waiting) -> bool { Monitor::has_news(a, b) }
fn monitor_has_open_prompt(a: &Monitor, b: &SessionId, c: &ToolCall) -> bool { Monitor::has_open_prompt(a, b, c) }
fn monitor_keep_request(a: &Monitor, b: &SessionId, c: &str) -> Result<String, Error> { Monitor::keep_request(a, b, c) }
fn monitor_learn_env_files(a: &mut Monitor, b: &SessionId) -> Result<(), Error> { Monitor::learn_env_files(a, b) }
fn monitor_learn_env_text(a: &mut Monitor, b: &str) -> Result<(), Error> { Monitor::learn_env_text(a, b) }
fn monitor_note_reload(a: &Monitor, b: &str, c: Option<&str>) -> Result<(), Error> { Monitor::note_reload(a, b, c) }
fn monitor_observe(a: &Monitor, b: &SessionId, c: &str, d: Label) -> Result<(), Error> { Monitor::observe(a, b, c, d) }
fn monitor_observe_content(a: &Monitor, b: &SessionId, c: &str, d: Label, e: Value) -> Result<Value, Error> { Monitor::observe_content(a, b, c, d, e) }
fn monitor_open(a: Policy, b: &Path) -> Result<Monitor, Error> { Monitor::open(a, b) }
fn monitor_open_session(a: &Monitor, b: NewSession) -> Result<SessionId, Error> { Monitor::open_session(a, b) }
fn monitor_policy<'s>(a: &'s Monitor) -> &'s Policy { Monitor::policy(a) }
fn monitor_poll(a: &Monitor, b: Waiting) -> Admission { Monitor::poll(a, b) }
fn monitor_rehearse(a: Policy, b: &Path) -> Result<Monitor, Error> { Monitor::rehearse(a, b) }
fn monitor_report(a: &Monitor, b: &SessionId, c: &str, d: Outcome<'_>) -> Result<Execution, Error> { Monitor::report(a, b, c, d) }
fn monitor_report_hooked(a: &Monitor, b: &SessionId, c: &str, d: &ToolCall, e: Output) -> Result<Value, Error> { Monitor::report_hooked(a, b, c, d, e) }
fn monitor_request_cancellation(a: &Monitor, b: &SessionId, c: &str) -> Result<(), Error> { Monitor::request_cancellation(a, b, c) }
fn monitor_reread(a: &Monitor, b: &SessionId, c: &ToolCall) -> Result<Option<Reread>, Refusal> { Monitor::reread(a, b, c) }
fn monitor_reread_gave(a: &Monitor, b: Reread, c: Option<Output>) -> Result<(), Refusal> { Monitor::reread_gave(a, b, c) }
fn monitor_resume(a: &Monitor, b: &SessionId, c: &str) -> Result<Admission, Error> { Monitor::resume(a, b, c) }
fn monitor_reveal(a: &Monitor, b: &SessionId, c: &str) -> Result<Value, Error> { Monitor::reveal(a, b, c) }
fn monitor_settle(a: &Monitor, b: Permit, c: Outcome<'_>) -> Result<Execution, Error> { Monitor::settle(a, b, c) }
fn monitor_sign_grant(a: &Monitor, b: &Permit) -> Result<Option<String>, Error> { Monitor::sign_grant(a, b) }
fn monitor_store<'s>(a: &'s Monitor) -> &'s Store { Monitor::store(a) }
fn monitor_upkeep(a: &Monitor) { Monitor::upkeep(a) }
fn monitor_watch(a: &Monitor, b: impl Fn(&Card, Duration) + Send + Sync + 'static) { Monitor::watch(a, b) }
fn monitor_with_policy(a: &Monitor, b: Policy) -> Result<Monitor, Error> { Monitor::with_policy(a, b) }
fn monitor_with_store(a: Policy, b: Store) -> Result<Monitor, Error> { Monitor::with_store(a, b) }
fn new_session_clean(a: Principal) -> NewSession { NewSession::clean(a) }
fn new_session_ongoing(a: Principal, b: impl Into<String>) -> NewSession { NewSession::ongoing(a, b) }
fn new_session_until(a: NewSession, b: Timestamp) -> NewSession { NewSession::until(a, b) }
fn output_alerts(a: &Output) -> Vec<Alert> { Output::alerts(a) }
fn output_credentials(a: &Output) -> Vec<String> { Output::credentials(a) }
fn output_credentials_of_env_file(a: &Output) -> Vec<String> { Output::credentials_of_env_file(a) }
fn output_data<'s>(a: &'s Output) -> &'s Value { Output::data(a) }
fn output_error(a: impl Into<Value>) -> Output { Output::error(a) }
fn output_fit_to(a: &mut Output, b: &ToolCall) { Output::fit_to(a, b) }
fn output_frame(a: &mut Output, b: &Frame<'_>) { Output::frame(a, b) }
fn output_has_failed(a: &Output) -> bool { Output::has_failed(a) }
fn output_into_json(a: Output) -> Value { Output::into_json(a) }
fn output_json<'s>(a: &'s Output) -> &'s Value { Output::json(a) }
fn output_json_mut<'s>(a: &'s mut Output) -> &'s mut Value { Output::json_mut(a) }
fn output_mcp_error(a: Value) -> Output { Output::mcp_error(a) }
fn output_mcp_result(a: Value) -> Output { Output::mcp_result(a) }
fn output_of_agent(a: &ToolCall, b: Value, c: bool) -> Output { Output::of_agent(a, b, c) }
fn output_rebuild(a: &mut Output, b: impl FnMut(Piece) -> Value) { Output::rebuild(a, b) }
fn output_remove_fields(a: &mut Output, b: &[String]) { Output::remove_fields(a, b) }
fn output_value(a: impl Into<Value>) -> Output { Output::value(a) }
fn permit_arguments<'s>(a: &'s Permit) -> &'s Value { Permit::arguments(a) }
fn permit_call<'s>(a: &'s Permit) -> &'s ToolCall { Permit::call(a) }
fn permit_card<'s>(a: &'s Permit) -> &'s Card { Permit::card(a) }
fn permit_session<'s>(a: &'s Permit) -> &'s SessionId { Permit::session(a) }
fn pinned_server_changes(a: &PinnedServer, b: &PinnedServer) -> Vec<Change> { PinnedServer::changes(a, b) }
fn pinned_server_definitions(a: &PinnedServer) -> BTreeMap<String, Arc<Definition>> { PinnedServer::definitions(a) }
fn pinned_server_new(a: Value, b: &[Value]) -> PinnedServer { PinnedServer::new(a, b) }
fn pins_new(a: &Path, b: &Path) -> Pins { Pins::new(a, b) }
fn pins_path<'s>(a: &'s Pins) -> &'s Path { Pins::path(a) }
fn pins_read(a: &Pins) -> Result<Option<LockFile>, Error> { Pins::read(a) }
fn pins_review(a: &Pins, b: &str, c: &Value, d: &[Value]) -> Result<Vec<ListedTool>, Error> { Pins::review(a, b, c, d) }
fn pins_update<T>(a: &Pins, b: impl FnOnce(&mut LockFile) -> T) -> Result<T, Error> { Pins::update(a, b) }
fn policy_add_secrets(a: &mut Policy, b: &[String]) -> Result<(), String> { Policy::add_secrets(a, b) }
fn policy_approval_lifetime(a: &Policy) -> Duration { Policy::approval_lifetime(a) }
fn policy_approval_lifetime_at(a: &Policy, b: Risk) -> Duration { Policy::approval_lifetime_at(a, b) }
fn policy_approval_wait(a: &Policy) -> Duration { Policy::approval_wait(a) }
fn policy_approvers<'s>(a: &'s Policy, b: Risk) -> &'s Approvers { Policy::approvers(a, b) }
fn policy_audit<'s>(a: &'s Policy) -> &'s AuditSettings { Policy::audit(a) }
fn policy_check_against(a: &Policy, b: &BTreeMap<String, BTreeMap<String, Arc<Definition>>>) -> Vec<ConfigError> { Policy::check_against(a, b) }
fn policy_containment_of<'s>(a: &'s Policy, b: &ToolCall) -> Option<&'s Containment> { Policy::containment_of(a, b) }
fn policy_contract<'s>(a: &'s Policy, b: &str, c: &str) -> Option<&'s Contract> { Policy::contract(a, b, c) }
fn policy_contract_of<'s>(a: &'s Policy, b: &ToolCall) -> Option<&'s Contract> { Policy::contract_of(a, b) }
fn policy_described_tools<'s>(a: &'s Policy, b: &str) -> impl Iterator<Item = &'s String> { Policy::described_tools(a, b) }
fn policy_entitles(a: &Policy, b: &Principal, c: &str, d: Timestamp) -> bool { Policy::entitles(a, b, c, d) }
fn policy_for_rehearsal(a: Policy) -> Policy { Policy::for_rehearsal(a) }
fn policy_group<'s>(a: &'s Policy, b: &str, c: &str) -> &'s str { Policy::group(a, b, c) }
fn policy_has_model(a: &Policy, b: ModelRole) -> bool { Policy::has_model(a, b) }
fn policy_hides(a: &Policy, b: &str) -> bool { Policy::hides(a, b) }
fn policy_hides_anything(a: &Policy) -> bool { Policy::hides_anything(a) }
fn policy_host<'s>(a: &'s Policy) -> &'s Host { Policy::host(a) }
fn policy_idle_limit(a: &Policy) -> Duration { Policy::idle_limit(a) }
fn policy_keep_masking(a: &mut Policy, b: &Policy) -> Result<(), String> { Policy::keep_masking(a, b) }
fn policy_may_consult_judge(a: &Policy, b: &str) -> bool { Policy::may_consult_judge(a, b) }
fn policy_mode(a: &Policy) -> Mode { Policy::mode(a) }
fn policy_model(a: &Policy, b: ModelRole) -> Result<Endpoint, String> { Policy::model(a, b) }
fn policy_notices<'s>(a: &'s Policy) -> &'s Notices { Policy::notices(a) }
fn policy_offers(a: &Policy, b: &str, c: &str) -> bool { Policy::offers(a, b, c) }
fn policy_oidc<'s>(a: &'s Policy) -> Option<&'s Oidc> { Policy::oidc(a) }
fn policy_parse(a: &str, b: Host) -> Result<Policy, Vec<ConfigError>> { Policy::parse(a, b) }
fn policy_profile<'s>(a: &'s Policy) -> Option<&'s str> { Policy::profile(a) }
fn policy_protect(a: &mut Policy, b: PathBuf) { Policy::protect(a, b) }
fn policy_recording(a: &Policy) -> Option<Duration> { Policy::recording(a) }
fn policy_reread_for(a: &Policy, b: &ToolCall) -> Option<ToolCall> { Policy::reread_for(a, b) }
fn policy_reshapes_any_result(a: &Policy, b: &str) -> bool { Policy::reshapes_any_result(a, b) }
fn policy_reshapes_results(a: &Policy, b: &str, c: &str) -> bool { Policy::reshapes_results(a, b, c) }
fn policy_role_names<'s>(a: &'s Policy) -> impl Iterator<Item = &'s str> { Policy::role_names(a) }
fn policy_sandbox<'s>(a: &'s Policy) -> &'s Sandbox { Policy::sandbox(a) }
fn policy_sandbox_of<'s>(a: &'s Policy, b: &str) -> Option<&'s Sandbox> { Policy::sandbox_of(a, b) }
fn policy_secrets<'s>(a: &'s Policy) -> &'s Secrets { Policy::secrets(a) }
fn policy_servers<'s>(a: &'s Policy) -> &'s BTreeMap<String, Server> { Policy::servers(a) }
fn policy_uses_roles(a: &Policy) -> bool { Policy::uses_roles(a) }
fn policy_version<'s>(a: &'s Policy) -> &'s str { Policy::version(a) }
fn principal_new(a: impl Into<String>, b: impl Into<String>) -> Principal { Principal::new(a, b) }
fn public_keys_parse(a: &str) -> Result<PublicKeys, Error> { PublicKeys::parse(a) }
fn public_keys_to_json(a: &PublicKeys) -> Value { PublicKeys::to_json(a) }
fn readings_list<'s>(a: &'s Readings) -> impl Iterator<Item = &'s Reading> { Readings::list(a) }
fn readings_mention(a: &Readings, b: &str, c: Timestamp) -> Option<Excerpt> { Readings::mention(a, b, c) }
fn readings_trace(a: &Readings, b: &JudgedTarget, c: Option<&Value>, d: Timestamp) -> Vec<Excerpt> { Readings::trace(a, b, c, d) }
fn reason_is_liftable_by_grant(a: Reason) -> bool { Reason::is_liftable_by_grant(a) }
fn reason_risk(a: Reason) -> Risk { Reason::risk(a) }
fn reason_sentence(a: Reason) -> &'static str { Reason::sentence(a) }
fn refusal_card<'s>(a: &'s Refusal) -> &'s Card { Refusal::card(a) }
fn refusal_message<'s>(a: &'s Refusal) -> &'s str { Refusal::message(a) }
fn refusal_receipt<'s>(a: &'s Refusal) -> Option<&'s Receipt> { Refusal::receipt(a) }
fn refusal_stored_result<'s>(a: &'s Refusal) -> Option<&'s Value> { Refusal::stored_result(a) }
fn refusal_summary(a: &Refusal) -> Value { Refusal::summary(a) }
fn reread_call<'s>(a: &'s Reread) -> &'s ToolCall { Reread::call(a) }
fn session_id_as_str<'s>(a: &'s SessionId) -> &'s str { SessionId::as_str(a) }
fn store_add_role(a: &Store, b: &Assignment, c: &str) -> Result<(), Error> { Store::add_role(a, b, c) }
fn store_agrees_with_last_replica(a: &Store, b: &str, c: &str) -> Result<bool, Error> { Store::agrees_with_last_replica(a, b, c) }
fn store_approval(a: &Store, b: &str) -> Result<Approval, Error> { Store::approval(a, b) }
fn store_approval_state(a: &Store, b: &str) -> Result<ApprovalState, Error> { Store::approval_state(a, b) }
fn store_approve(a: &Store, b: &str, c: impl Into<Approver>, d: Option<Remember>) -> Result<(), Error> { Store::approve(a, b, c, d) }
fn store_bundle(a: &Store, b: &str, c: Option<&Path>) -> Result<Value, Error> { Store::bundle(a, b, c) }
fn store_case(a: &Store, b: &SessionId) -> Result<Value, Error> { Store::case(a, b) }
fn store_check_health(a: &Store) -> Result<Backlog, Error> { Store::check_health(a) }
fn store_checkpoint(a: &Store, b: Option<&Path>) -> Result<Vec<String>, Error> { Store::checkpoint(a, b) }
fn store_claim_announcement(a: &Store, b: &str) -> Result<bool, Error> { Store::claim_announcement(a, b) }
fn store_clear_stored_label(a: &Store, b: &str, c: &str) -> Result<(), Error> { Store::clear_stored_label(a, b, c) }
fn store_compensation(a: &Store, b: &str, c: &str, d: Option<&SessionId>) -> Result<Compensation, Error> { Store::compensation(a, b, c, d) }
fn store_connect(a: &str, b: &Path) -> Result<Store, Error> { Store::connect(a, b) }
fn store_deny(a: &Store, b: &str, c: impl Into<Approver>, d: Option<&str>) -> Result<(), Error> { Store::deny(a, b, c, d) }
fn store_endorse(a: &Store, b: &str, c: &str, d: bool) -> Result<(), Error> { Store::endorse(a, b, c, d) }
fn store_events_after(a: &Store, b: i64, c: u32) -> Result<Vec<(i64, Value)>, Error> { Store::events_after(a, b, c) }
fn store_explain(a: &Store, b: &str) -> Result<Explanation, Error> { Store::explain(a, b) }
fn store_find_login(a: &Store, b: &str, c: &str) -> Result<Option<Login>, Error> { Store::find_login(a, b, c) }
fn store_forget_handles(a: &Store, b: &SessionId) -> Result<(), Error> { Store::forget_handles(a, b) }
fn store_grants(a: &Store) -> Result<Vec<Grant>, Error> { Store::grants(a) }
fn store_handle(a: &Store, b: &str) -> Result<Handle, Error> { Store::handle(a, b) }
fn store_is_shared(a: &Store) -> bool { Store::is_shared(a) }
fn store_issue_login(a: &Store, b: &str, c: &Login, d: Duration) -> Result<String, Error> { Store::issue_login(a, b, c, d) }
fn store_last_position(a: &Store) -> Result<i64, Error> { Store::last_position(a) }
fn store_note_unannounced(a: &Store, b: &str, c: &str) -> Result<(), Error> { Store::note_unannounced(a, b, c) }
fn store_open(a: &Path) -> Result<Store, Error> { Store::open(a) }
fn store_prune(a: &Store, b: Duration, c: &str) -> Result<Pruned, Error> { Store::prune(a, b, c) }
fn store_public_keys(a: &Store) -> Result<PublicKeys, Error> { Store::public_keys(a) }
fn store_readings(a: &Store, b: &SessionId) -> Result<Readings, Error> { Store::readings(a, b) }
fn store_remove_role(a: &Store, b: &Assignment, c: &str) -> Result<bool, Error> { Store::remove_role(a, b, c) }
fn store_replay(a: &Store, b: Policy, c: &Path, d: impl FnMut(Replayed)) -> Result<(), Error> { Store::replay(a, b, c, d) }
fn store_reset_session(a: &Store, b: &SessionId, c: &str) -> Result<(), Error> { Store::reset_session(a, b, c) }
fn store_resolve(a: &Store, b: &str, c: bool, d: &str) -> Result<(), Error> { Store::resolve(a, b, c, d) }
fn store_revoke(a: &Store, b: &str, c: impl Into<Approver>) -> Result<(), Error> { Store::revoke(a, b, c) }
fn store_roles(a: &Store) -> Result<Vec<Assignment>, Error> { Store::roles(a) }
fn store_search_events(a: &Store, b: &EventQuery, c: u32) -> Result<Vec<(i64, Value)>, Error> { Store::search_events(a, b, c) }
fn store_session(a: &Store, b: &SessionId) -> Result<SessionDetail, Error> { Store::session(a, b) }
fn store_sessions(a: &Store) -> Result<Vec<SessionSummary>, Error> { Store::sessions(a) }
fn store_stored_labels(a: &Store) -> Result<Vec<StoredLabel>, Error> { Store::stored_labels(a) }
fn store_take_login(a: &Store, b: &str, c: &str) -> Result<Option<Login>, Error> { Store::take_login(a, b, c) }
fn store_unknown_outcomes(a: &Store) -> Result<Vec<UnknownOutcome>, Error> { Store::unknown_outcomes(a) }
fn store_verify(a: &Store) -> Result<Verified, Error> { Store::verify(a) }
fn store_verify_against(a: &Store, b: &Kept) -> Result<Verified, Error> { Store::verify_against(a, b) }
fn store_waiting(a: &Store) -> Result<Vec<Approval>, Error> { Store::waiting(a) }
fn tool_call_defined_by(a: ToolCall, b: Arc<Definition>, c: Pin) -> ToolCall { ToolCall::defined_by(a, b, c) }
fn tool_call_env_files(a: &ToolCall, b: &Host) -> Vec<PathBuf> { ToolCall::env_files(a, b) }
fn tool_call_fill(a: &mut ToolCall, b: &HashMap<String, Value>) -> Result<(), String> { ToolCall::fill(a, b) }
fn tool_call_function(a: impl Into<String>, b: Value) -> ToolCall { ToolCall::function(a, b) }
fn tool_call_get_prompt(a: impl Into<String>, b: Value) -> ToolCall { ToolCall::get_prompt(a, b) }
fn tool_call_handle_uses<'s>(a: &'s ToolCall) -> &'s [HandleUse] { ToolCall::handle_uses(a) }
fn tool_call_hides_output(a: &ToolCall) -> bool { ToolCall::hides_output(a) }
fn tool_call_hook<'s>(a: &'s ToolCall) -> Option<&'s Hook> { ToolCall::hook(a) }
fn tool_call_is_agents_own(a: &ToolCall) -> bool { ToolCall::is_agents_own(a) }
fn tool_call_name(a: &ToolCall) -> String { ToolCall::name(a) }
fn tool_call_names_env_file(a: &ToolCall, b: &Host) -> bool { ToolCall::names_env_file(a, b) }
fn tool_call_new(a: impl Into<String>, b: impl Into<String>, c: Value) -> ToolCall { ToolCall::new(a, b, c) }
fn tool_call_of_agent(a: &Policy, b: Hook, c: &str, d: Value) -> ToolCall { ToolCall::of_agent(a, b, c, d) }
fn tool_call_outline(a: &ToolCall) -> ToolCall { ToolCall::outline(a) }
fn tool_call_proxied(a: bool, b: Route, c: Value) -> ToolCall { ToolCall::proxied(a, b, c) }
fn tool_call_read_resource(a: impl Into<String>, b: &str, c: bool) -> ToolCall { ToolCall::read_resource(a, b, c) }
fn tool_call_shell_command<'s>(a: &'s ToolCall) -> Option<&'s str> { ToolCall::shell_command(a) }
fn tool_call_through(a: ToolCall, b: Hook) -> ToolCall { ToolCall::through(a, b) }
fn tool_call_wanted_handles<'s>(a: &'s ToolCall) -> Vec<&'s str> { ToolCall::wanted_handles(a) }
fn tool_call_with_handles(a: ToolCall, b: bool) -> ToolCall { ToolCall::with_handles(a, b) }
fn waiting_card<'s>(a: &'s Waiting) -> &'s Card { Waiting::card(a) }

// Since 0.2.0.
use sluicegate_monitor::{Gap, GapCause, Restored};
fn gaps() {
    let _ = |Gap { cause, since, until, .. }| ();
    let _ = |Restored { gap, set_aside, roles, has_stored_labels, .. }| ();
    let _ = [GapCause::Restored, GapCause::Damaged, GapCause::Deleted, GapCause::Unsynced];
}
fn monitor_add_request_with_tools(a: &Monitor, b: &SessionId, c: Speaker<'_>, d: &str, e: impl IntoIterator<Item = impl Into<String>>) -> Result<String, Error> { Monitor::add_request_with_tools(a, b, c, d, e) }
fn store_back_up(a: &Store, b: &Path) -> Result<(), Error> { Store::back_up(a, b) }
fn store_latest_gap(a: &Store) -> Result<Option<Gap>, Error> { Store::latest_gap(a) }
fn store_recover_state(a: Option<&str>, b: &Path, c: &str) -> Result<Restored, Error> { Store::recover_state(a, b, c) }
fn store_restore(a: Option<&str>, b: &Path, c: &Path, d: &str) -> Result<Restored, Error> { Store::restore(a, b, c, d) }
