/** Where a challenge is answered: the tenant's own page if it has one, with `{id}` standing for the challenge's id. */
export function linkTemplate(approvalUrl: string | undefined, baseUrl: string): string {
  return approvalUrl ?? `${baseUrl}/console/challenges/{id}`;
}
